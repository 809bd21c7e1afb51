"""From files and dataframes to votes."""

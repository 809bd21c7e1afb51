"""From the rows of tables whose columns are understood to a row for each vote."""

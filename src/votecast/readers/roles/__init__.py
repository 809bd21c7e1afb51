"""Which column of a table means what. Start at `settle.py`."""

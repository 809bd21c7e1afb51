"""Two or more sets of votes on their common items. `compare.py` is the entry."""

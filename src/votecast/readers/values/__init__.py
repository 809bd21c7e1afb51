"""Numbers, marks and lists, as people write them in a cell."""

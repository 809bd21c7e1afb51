"""The curve beyond the recorded votes. `forecast.py` is the entry."""

"""Ways to make one answer of votes, and which to use. `contest.py` makes the choice."""

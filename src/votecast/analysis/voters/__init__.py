"""What can be said of named voters: who is good, how alike they are, and whether to keep a few."""

"""Forests as packed trees, the kernels that walk them, and `EarlyExitForest`."""

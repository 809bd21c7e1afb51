"""Finding the members of a fitted ensemble, and asking each for its votes."""

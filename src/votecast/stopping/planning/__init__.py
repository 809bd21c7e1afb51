"""Choosing which models to ask how often, from a pilot of each."""

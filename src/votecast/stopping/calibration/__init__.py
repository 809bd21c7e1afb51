"""Fitting a stopping rule to a pilot, and showing what it costs."""

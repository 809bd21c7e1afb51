"""Votes that are averaged and not counted, and metrics other than accuracy."""

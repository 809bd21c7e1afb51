"""Votes, and when two answers are the same."""

"""Buying votes from a language model, for `votecast sample`."""

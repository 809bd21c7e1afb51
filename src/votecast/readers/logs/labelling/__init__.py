"""The exports of labelling tools: a module for each, and `labels` for what they share."""

"""The logs of tools that sample a model: a module for each, and `runs` for what they share."""

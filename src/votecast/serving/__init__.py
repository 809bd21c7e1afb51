"""Talking to model servers: `votecast sample` and `votecast serve`."""

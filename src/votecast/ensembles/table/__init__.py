"""From a table of features to out-of-bag votes, for `votecast ensemble`."""

"""Tables of every format, before their columns have a meaning."""

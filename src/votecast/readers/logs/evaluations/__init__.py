"""The former home of `samples`."""

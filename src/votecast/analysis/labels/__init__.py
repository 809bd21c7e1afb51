"""A label for every item, from how each voter errs, with little or no truth."""

"""The sentence for each `Fact` that reading finds, by the place that it takes in a report."""

"""From votes to results."""

"""From scikit-learn models to votes and predictions."""

"""Results gathered in a report, and shown as text, JSON and HTML."""

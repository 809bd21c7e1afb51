"""Stopping rules, their calibration, and live voting."""

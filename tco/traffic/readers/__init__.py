"""Readers of request logs and rate series."""

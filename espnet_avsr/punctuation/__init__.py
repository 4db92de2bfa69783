"""Restoring punctuation and capitals."""

"""Errors, files, tables and parallel work."""

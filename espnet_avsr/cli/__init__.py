"""Argument parsing and printing: one module a command."""

"""Normalisation and token lists."""

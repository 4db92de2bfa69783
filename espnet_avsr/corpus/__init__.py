"""Utterances: reading, splitting and storing lists of them."""

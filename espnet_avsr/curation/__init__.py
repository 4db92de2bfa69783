"""Checking, importing, anonymising and erasing corpora."""

"""Streams, layers, frontends and encoders."""

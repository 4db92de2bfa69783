"""Frontends, BiModalHformer and the ESPnet model."""

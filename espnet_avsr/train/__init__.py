"""The adapter to ESPnet's trainer."""

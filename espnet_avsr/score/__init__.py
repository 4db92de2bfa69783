"""Error rates and sclite-style reports."""

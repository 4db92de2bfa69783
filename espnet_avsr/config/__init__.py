"""YAML configs, and making objects from them."""

"""A synthetic Kazakh talking-face corpus."""

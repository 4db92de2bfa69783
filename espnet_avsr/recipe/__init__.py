"""The stages, their options and the work folder."""

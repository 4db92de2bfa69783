"""Normalisation and token lists."""

LANGUAGES = ("kk", "ru", "en")

"""The shipped configs, installed as package data."""

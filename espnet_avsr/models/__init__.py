"""The model contract, and a module for each family of models."""

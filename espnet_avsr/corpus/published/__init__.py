"""The published corpora that are read in their own layouts, a module for each."""

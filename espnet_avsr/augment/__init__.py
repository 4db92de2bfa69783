"""Noise, rooms and occlusion, for training and for test sets."""

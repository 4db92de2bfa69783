"""Decoding with Whisper: the engines that run its network, and the search that they share."""

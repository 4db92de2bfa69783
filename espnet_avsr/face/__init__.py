"""Face detection and tracking, lip crops, and who is speaking."""

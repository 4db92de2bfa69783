"""From a media file to sound and lip crops."""

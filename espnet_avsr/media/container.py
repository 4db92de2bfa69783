"""What a media file holds, and how long it lasts."""

from dataclasses import dataclass
from pathlib import Path

import av

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.file import MediaFile, track
from espnet_avsr.media.source import MAX_UTTERANCE_SECONDS

_HEADER_TOLERANCE_SECONDS = 0.1


@dataclass(frozen=True)
class Probe:
    seconds: float
    has_sound: bool
    has_picture: bool


def probe(path: Path | MediaFile) -> Probe:
    """Nothing is decoded. The length is the header's, unless the packets show that the header is wrong."""
    file = path if isinstance(path, MediaFile) else MediaFile(path)
    with file.open() as container:
        has_sound = track(container, "audio") is not None
        has_picture = track(container, "video") is not None
        seconds = (container.duration or 0) / av.time_base
    if not (has_sound or has_picture):
        raise UserError(f"{file.name} has neither sound nor picture")
    if file.timeline and (not seconds or abs(file.timeline.seconds - seconds) > _HEADER_TOLERANCE_SECONDS):
        seconds = file.timeline.seconds
    return Probe(seconds, has_sound, has_picture)


def check_utterance_length(path: Path, seconds: float) -> None:
    if seconds > MAX_UTTERANCE_SECONDS:
        limit = f"over the limit of {MAX_UTTERANCE_SECONDS} s for an utterance"
        raise UserError(f"{shown(path)} lasts {seconds:.0f} s, {limit}: cut it up", "too_long")

"""Where an utterance's sound and picture are, and the rates and limits that all media code shares."""

import os
from dataclasses import dataclass

SAMPLE_RATE = 16_000
FRAME_RATE = 25
SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
ENCODER_RATE = 50
ROI_SIZES = range(32, 513, 2)  # the sides that a lip crop may have, in pixels
ROI_SIZE = 96  # the side of a lip crop, in pixels
CROP_SCALE = 1.4  # the side of a lip crop, in distances between the eyes
LATEST_READER_VERSION = 2  # see revision.py

MAX_SIDE = 8192  # pixels
MAX_RECORDING_SECONDS = 12 * 3600
MAX_UTTERANCE_SECONDS = 120
MAX_SEGMENT_SECONDS = 20.0  # the longest segment of a recording that a model is given

SOUND_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".caf", ".m4a", ".aac", ".mp3", ".ogg", ".opus", ".wma", ".amr"),
    *(".ac3", ".eac3", ".mka", ".mp2", ".oga", ".w64", ".au", ".sph"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".avi", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".m4v", ".wmv", ".flv", ".3gp", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mxf", ".vob", ".asf", ".dv"),
)


@dataclass(frozen=True)
class Span:
    """Seconds on a file's clock, played at `speed`. An `end` of None is the end of the file."""

    start: float = 0.0
    end: float | None = None
    speed: float = 1.0


WHOLE = Span()


@dataclass(frozen=True)
class Source:
    """`sound` is a path or another value of a Kaldi `wav.scp`. It may be the file that `picture` names."""

    sound: str | None
    picture: str | None
    span: Span = WHOLE


@dataclass(frozen=True)
class FaceBox:
    """Where a head is from `start` to `end` seconds. The sides are fractions of the picture's width and height."""

    start: float
    end: float
    left: float
    top: float
    right: float
    bottom: float


def is_kaldi_specifier(sound: str) -> bool:
    """Whether a value of `wav.scp` is a command or a place in an archive, not a file."""
    return (sound.endswith("|") or sound.rpartition(":")[2].isdigit()) and not os.path.isfile(sound)  # noqa: PTH113


def file_behind(sound: str) -> str:
    """The archive in `archive.ark:123`; any other value as it is."""
    archive, _, offset = sound.rpartition(":")
    return archive if offset.isdigit() else sound

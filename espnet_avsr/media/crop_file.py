"""Lip crops on disk: an MP4 that any player shows, with the face mask in its comment tag."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, damaged, removing_damaged, shown
from espnet_avsr.media.encode import with_black_gaps
from espnet_avsr.media.source import FRAME_RATE

VERSION = 1
_X264 = {"crf": "16", "preset": "ultrafast", "threads": "1"}


@dataclass(frozen=True)
class Pixels:
    """The form in which a model wants its crops."""

    size: int
    grey: bool = False


def save_crops(path: Path, crops: Iterable[av.VideoFrame | None], size: int) -> np.ndarray:
    """Write the crops, black where there is none, and return the face mask. Without any face nothing is written."""
    face: list[bool] = []
    first, frames = with_black_gaps(crops, face)
    if first is None:
        return np.array(face, bool)
    with atomic_file(path) as partial, av.open(str(partial.absolute()), "w", format="mp4") as container:
        stream = container.add_stream("libx264", FRAME_RATE, _X264, width=size, height=size)
        stream.codec_context.colorspace, stream.codec_context.color_range = first.colorspace, first.color_range
        # Held back, because the tags are written with the first of them.
        packets = [packet for frame in frames for packet in stream.encode(frame)]
        gaps = np.flatnonzero(np.diff([True, *face, True])).reshape(-1, 2).tolist()
        container.metadata["comment"] = json.dumps({"version": VERSION, "frames": len(face), "no_face": gaps})
        container.mux(packets + stream.encode())
    return np.array(face)


@removing_damaged
def load_face_mask(path: Path) -> np.ndarray:
    with _stored(path) as container:
        return _face_mask(container, path)


@removing_damaged
def load_crops(path: Path, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
    """Crops as uint8 (T, size, size, 1 or 3), and the face mask (T,)."""
    with _stored(path) as container:
        face = _face_mask(container, path)
        container.streams.video[0].codec_context.thread_count = 1
        crops = resized_crops(container.decode(video=0), pixels)
    if len(crops) != len(face):
        raise damaged(path)
    return crops, face


def resized_crops(crops: Iterable[av.VideoFrame], pixels: Pixels) -> np.ndarray:
    """Crops in the form that a model wants: uint8 (T, size, size, 1 or 3)."""
    reformatter = VideoReformatter()
    form, channels = ("gray", 1) if pixels.grey else ("rgb24", 3)
    arrays = [reformatter.reformat(crop, pixels.size, pixels.size, form, threads=1).to_ndarray() for crop in crops]
    return np.array(arrays, np.uint8).reshape(len(arrays), pixels.size, pixels.size, channels)


@contextmanager
def _stored(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(str(path.absolute()), format="mp4") as container:
            yield container
    except (av.InvalidDataError, av.EOFError, FileNotFoundError, LookupError, json.JSONDecodeError):
        raise damaged(path) from None


def _face_mask(container: InputContainer, path: Path) -> np.ndarray:
    tag = json.loads(container.metadata["comment"])
    if tag["version"] > VERSION:
        raise UserError(f"{shown(path)} was written by a later release: upgrade espnet-avsr")
    face = np.ones(tag["frames"], bool)
    for start, end in tag["no_face"]:
        face[start:end] = False
    return face

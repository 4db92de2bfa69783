"""Lip crops on disk: an MP4 that any player shows, with the face mask in its comment tag."""

import io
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
_X264_OPTIONS = {"crf": "16", "preset": "ultrafast", "threads": "1"}


@dataclass(frozen=True)
class Pixels:
    """The form in which a model wants its crops."""

    size: int
    grey: bool = False


def save_crops(path: Path, crops: Iterable[av.VideoFrame | None], size: int) -> np.ndarray:
    """Write the crops, black where there is none, and return the face mask. Without any face nothing is written."""
    content, face = _encoded(crops, size)
    if face.any():
        with atomic_file(path) as partial:
            partial.write_bytes(content)
    return face


def crops_as_stored(crops: Iterable[av.VideoFrame | None], size: int, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
    """What `load_crops` would give after `save_crops`, with no file. Without any face, both arrays are empty.

    H.264 changes a pixel by about one grey level, which is enough to change a letter of an unsure model. With the
    same coding, a recording gives the same words in `transcribe` as in stage 12, and as in earlier versions.
    """
    content, face = _encoded(crops, size)
    if not face.any():
        return np.zeros(0, np.uint8), np.zeros(0, bool)
    with av.open(io.BytesIO(content), "r", format="mp4") as container:
        return _decoded(container, pixels), face


@removing_damaged
def load_face_mask(path: Path) -> np.ndarray:
    with _stored(path) as container:
        return _face_mask(container, path)


@removing_damaged
def load_crops(path: Path, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
    """Crops as uint8 (T, size, size, 1 or 3), and the face mask (T,)."""
    with _stored(path) as container:
        face = _face_mask(container, path)
        crops = _decoded(container, pixels)
    if len(crops) != len(face):
        raise damaged(path)
    return crops, face


def resized_crops(crops: Iterable[av.VideoFrame], pixels: Pixels) -> np.ndarray:
    """Crops in the form that a model wants: uint8 (T, size, size, 1 or 3)."""
    reformatter = VideoReformatter()
    form, channels = ("gray", 1) if pixels.grey else ("rgb24", 3)
    arrays = [reformatter.reformat(crop, pixels.size, pixels.size, form, threads=1).to_ndarray() for crop in crops]
    return np.array(arrays, np.uint8).reshape(len(arrays), pixels.size, pixels.size, channels)


def _encoded(crops: Iterable[av.VideoFrame | None], size: int) -> tuple[bytes, np.ndarray]:
    face: list[bool] = []
    first, frames = with_black_gaps(crops, face)
    content = io.BytesIO()
    if first is not None:
        with av.open(content, "w", format="mp4") as container:
            stream = container.add_stream("libx264", FRAME_RATE, _X264_OPTIONS, width=size, height=size)
            stream.codec_context.colorspace = first.colorspace
            stream.codec_context.color_range = first.color_range
            # The packets wait, because the tags are written with the first of them.
            packets = [packet for frame in frames for packet in stream.encode(frame)]
            gaps = np.flatnonzero(np.diff([True, *face, True])).reshape(-1, 2).tolist()
            container.metadata["comment"] = json.dumps({"version": VERSION, "frames": len(face), "no_face": gaps})
            container.mux(packets + stream.encode())
    return content.getvalue(), np.array(face, bool)


def _decoded(container: InputContainer, pixels: Pixels) -> np.ndarray:
    container.streams.video[0].codec_context.thread_count = 1
    return resized_crops(container.decode(video=0), pixels)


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
        raise UserError(f"{shown(path)} was written by a later version: upgrade espnet-avsr")
    face = np.ones(tag["frames"], bool)
    for start, end in tag["no_face"]:
        face[start:end] = False
    return face

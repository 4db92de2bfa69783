"""Writing a video file that holds nothing but its picture and sound."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from espnet_avsr.io.files import atomic_file, noticing_a_full_disk
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE

_SEI_UNIT_TYPE = 6  # H.264's units of free-form data, in which x264 leaves its web address and settings
_AAC_BITS_PER_SECOND = 64_000


@contextmanager
def unnamed_until_whole(path: Path) -> Iterator[BinaryIO]:
    """A file to write a recording to. It has no name until it is whole, so a process that is killed leaves nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with noticing_a_full_disk(path.parent), tempfile.TemporaryFile(dir=path.parent) as unnamed:
        yield unnamed
        unnamed.seek(0)
        with atomic_file(path) as partial, partial.open("wb") as named:
            shutil.copyfileobj(unnamed, named)


def write_video(
    path: Path, frames: Iterable[av.VideoFrame | None], sound: np.ndarray, rate: int = SAMPLE_RATE, crf: int = 17
) -> bool:
    """H.264 at 25 fps, black where a frame is None, with AAC sound if there are samples. False if it has no frame."""
    first, all_frames = with_black_gaps(frames, [])
    if first is None:
        return False
    with unnamed_until_whole(path) as file, av.open(file, "w", "mp4", {"fflags": "+bitexact"}) as out:
        options = {"crf": str(crf), "preset": "superfast", "threads": "1"}
        picture = out.add_stream("libx264", FRAME_RATE, options, width=first.width, height=first.height)
        picture.codec_context.colorspace = first.colorspace
        picture.codec_context.color_range = first.color_range
        if len(sound):
            _write_sound(out, sound, rate)
        out.start_encoding()
        without_sei = BitStreamFilterContext(f"filter_units=remove_types={_SEI_UNIT_TYPE}", picture)
        for frame in chain(all_frames, [None]):  # None asks for the packets that the encoder still holds
            for packet in picture.encode(frame):
                time_base = packet.time_base
                for stripped in without_sei.filter(packet):
                    stripped.stream = picture
                    stripped.time_base = time_base
                    out.mux(stripped)
    return True


def with_black_gaps(
    frames: Iterable[av.VideoFrame | None], is_real: list[bool]
) -> tuple[av.VideoFrame | None, Iterator[av.VideoFrame]]:
    """The first real frame, and all the frames, numbered, with black for None.

    As they are read, `is_real` gets a flag for each: false where it was None.
    """
    rest = iter(frames)
    for first in rest:
        if first is not None:
            break
        is_real.append(False)
    else:
        return None, iter(())
    black = av.VideoFrame.from_ndarray(np.zeros((first.height, first.width, 3), np.uint8)).reformat(format="yuv420p")

    def all_frames(leading: int) -> Iterator[av.VideoFrame]:
        for number, frame in enumerate(chain(repeat(None, leading), [first], rest)):
            if number >= leading:
                is_real.append(frame is not None)
            frame = frame or black
            frame.pts = number
            yield frame

    return first, all_frames(len(is_real))


def _write_sound(out: Any, sound: np.ndarray, rate: int) -> None:
    stream = out.add_stream("aac", rate, {"aac_coder": "fast"}, layout="mono", bit_rate=_AAC_BITS_PER_SECOND)
    frame = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "fltp", "mono")
    frame.sample_rate = rate
    frame.pts = 0
    out.mux([*stream.encode(frame), *stream.encode()])

"""Writing a video file that holds nothing but its picture and sound."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from espnet_avsr.io.files import atomic_file
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE

_SEI = 6  # H.264's units of free-form data, in which x264 leaves its address and settings


def write_video(
    path: Path, frames: Iterable[av.VideoFrame | None], sound: np.ndarray, rate: int = SAMPLE_RATE, crf: int = 17
) -> bool:
    """H.264 at 25 fps, black where a frame is None, with AAC sound if there are samples. False if it has no frame."""
    first, filled = with_black_gaps(frames, [])
    if first is None:
        return False
    with atomic_file(path) as partial, av.open(str(partial.absolute()), "w", "mp4", {"fflags": "+bitexact"}) as out:
        options = {"crf": str(crf), "preset": "superfast", "threads": "1"}
        picture = out.add_stream("libx264", FRAME_RATE, options, width=first.width, height=first.height)
        picture.codec_context.colorspace, picture.codec_context.color_range = first.colorspace, first.color_range
        if len(sound):
            voice = out.add_stream("aac", rate, {"aac_coder": "fast"}, layout="mono", bit_rate=64_000)
            samples = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "fltp", "mono")
            samples.sample_rate, samples.pts = rate, 0
            out.mux([*voice.encode(samples), *voice.encode()])
        out.start_encoding()
        plain = BitStreamFilterContext(f"filter_units=remove_types={_SEI}", picture)

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in picture.encode(frame):
                time_base = packet.time_base
                for stripped in plain.filter(packet):
                    stripped.stream, stripped.time_base = picture, time_base
                    out.mux(stripped)

        for frame in filled:
            mux(frame)
        mux(None)
    return True


def with_black_gaps(
    frames: Iterable[av.VideoFrame | None], real: list[bool]
) -> tuple[av.VideoFrame | None, Iterator[av.VideoFrame]]:
    """The first real frame, and every frame, numbered, with black for None. `real` comes to hold which were real."""
    rest = iter(frames)
    for first in rest:
        if first is not None:
            break
        real.append(False)
    else:
        return None, iter(())
    black = av.VideoFrame.from_ndarray(np.zeros((first.height, first.width, 3), np.uint8)).reformat(format="yuv420p")

    def filled(leading: int) -> Iterator[av.VideoFrame]:
        for number, frame in enumerate(chain([None] * leading, [first], rest)):
            if number >= leading:
                real.append(frame is not None)
            frame = frame or black
            frame.pts = number
            yield frame

    return first, filled(len(real))

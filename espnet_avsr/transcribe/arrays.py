"""Sound and picture that a program already holds."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import soundfile
from av.video.reformatter import VideoReformatter

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.picture import Picture, View
from espnet_avsr.media.source import FRAME_RATE

_MOST_CHANNELS = 8


def write_samples(samples: np.ndarray | None, rate: int, file: Path) -> Path | None:
    """As a file, so that they are mixed and resampled as any other. None if there are none."""
    samples = np.asarray(() if samples is None else samples)
    if samples.ndim == 2 and len(samples) < samples.shape[1]:  # channels first
        samples = samples.T
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2) or samples[:1].size > _MOST_CHANNELS:
        raise UserError(f"sound must be numbers of shape (samples,) or (samples, channels), not {samples.shape}")
    if not 1000 <= rate <= 768_000:
        raise UserError(f"sample_rate cannot be {rate}: give samples a second, such as 16000")
    if not samples.size:
        return None
    if not np.isfinite(samples).all():
        raise UserError("some of the sound's samples are not numbers")
    values = samples.astype(np.float32) - (np.iinfo(samples.dtype).max // 2 + 1 if samples.dtype.kind == "u" else 0)
    soundfile.write(file, values / max(np.abs(values).max(), 1), int(rate), "FLOAT", format="RF64")
    return file


def pictures_of(video: np.ndarray, fps: float) -> Iterator[Picture]:
    video = np.asarray(video)
    if video.dtype != np.uint8 or video.ndim != 4 or video.shape[3] != 3 or not fps > 0:
        raise UserError(f"video must be uint8 RGB of shape (frames, height, width, 3), not {video.dtype} {video.shape}")
    shown = ((np.arange(round(len(video) / fps * FRAME_RATE)) + 0.5) * fps / FRAME_RATE).astype(int)
    frames = (av.VideoFrame.from_ndarray(np.ascontiguousarray(video[min(n, len(video) - 1)])) for n in shown)
    reformatter = VideoReformatter()
    return (Picture(frame, View.of(frame, 1.0), reformatter) for frame in frames)

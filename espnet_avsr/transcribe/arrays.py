"""Sound and picture that a program already holds as arrays."""

import io
from collections.abc import Iterator

import av
import numpy as np
import soundfile
from av.video.reformatter import VideoReformatter

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.picture import Picture, View
from espnet_avsr.media.source import FRAME_RATE

_MAX_CHANNELS = 8
_MIN_SAMPLE_RATE = 1000
_MAX_SAMPLE_RATE = 768_000


def file_of_samples(samples: np.ndarray | None, rate: int) -> MediaFile | None:
    """A WAV file in memory, so that the samples are mixed and resampled like any others. None if there are none."""
    samples = np.asarray(() if samples is None else samples)
    if samples.ndim == 2 and len(samples) < samples.shape[1]:  # channels first
        samples = samples.T
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2) or samples[:1].size > _MAX_CHANNELS:
        raise UserError(f"sound must be numbers of shape (samples,) or (samples, channels), not {samples.shape}")
    if not _MIN_SAMPLE_RATE <= rate <= _MAX_SAMPLE_RATE:
        raise UserError(f"sample_rate cannot be {rate}: give samples a second, such as 16000")
    if not samples.size:
        return None
    if not np.isfinite(samples).all():
        raise UserError("some of the sound's samples are not numbers")
    values = samples.astype(np.float32)
    if samples.dtype.kind == "u":
        values -= np.iinfo(samples.dtype).max // 2 + 1  # unsigned samples are silent at half their range
    values /= max(np.abs(values).max(), 1)
    wav = io.BytesIO()
    soundfile.write(wav, values, int(rate), "FLOAT", format="RF64")
    return MediaFile("the recording", wav.getvalue())


def check_frames(video: np.ndarray, fps: float) -> None:
    video = np.asarray(video)
    if video.dtype != np.uint8 or video.ndim != 4 or video.shape[3] != 3 or not fps > 0:
        raise UserError(f"video must be uint8 RGB of shape (frames, height, width, 3), not {video.dtype} {video.shape}")


def pictures_of(video: np.ndarray, fps: float) -> Iterator[Picture]:
    """RGB frames (frames, height, width, 3) at `fps`, as pictures at 25 a second."""
    middles = np.arange(round(len(video) / fps * FRAME_RATE)) + 0.5
    shown = np.minimum((middles * fps / FRAME_RATE).astype(int), len(video) - 1)
    frames = (av.VideoFrame.from_ndarray(np.ascontiguousarray(video[number])) for number in shown)
    reformatter = VideoReformatter()
    return (Picture(frame, View.of(frame, 1.0), reformatter) for frame in frames)

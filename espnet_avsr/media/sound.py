"""Sound as 16 kHz samples on the file's clock."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import soundfile

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, damaged, removing_damaged
from espnet_avsr.media.decode import timed_frames
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.kaldi import sound_file
from espnet_avsr.media.source import MAX_UTTERANCE_SECONDS, SAMPLE_RATE, WHOLE, Span

_MIN_GAP_SECONDS = 0.02  # timestamps are often rounded to a millisecond; half a video frame is a real gap
_BLOCK_SAMPLES = (MAX_UTTERANCE_SECONDS + 10) * SAMPLE_RATE  # an utterance fits in one block
_STORED_PEAK = 0.99
_OPPOSITE_POLARITY_CORRELATION = -0.5
# Surround sound has its dialogue in the centre. The other speakers hold music and effects, and now and then a voice.
_SURROUND_WEIGHTS = {"FC": 1.0, "LFE": 0.0, "LFE2": 0.0}
_OTHER_SURROUND_WEIGHT = 0.15


@dataclass(frozen=True)
class Block:
    """`samples` is (time, channels). `channels` has FFmpeg's names for them, such as "FL"."""

    samples: np.ndarray
    channels: tuple[str, ...] = ("FC",)

    def mono(self) -> np.ndarray:
        """The mean of the channels. One with opposite polarity is inverted first, or it would cancel the others."""
        if len(self.channels) == 1:
            return self.samples[:, 0]
        products = self.samples.T @ self.samples
        power = products.diagonal()
        is_opposite = products[power.argmax()] < _OPPOSITE_POLARITY_CORRELATION * np.sqrt(power * power.max())
        weights = np.ones(len(self.channels), np.float32)
        if is_surround(self.channels):
            weights[:] = [_SURROUND_WEIGHTS.get(name, _OTHER_SURROUND_WEIGHT) for name in self.channels]
        return self.samples @ np.where(is_opposite, -weights, weights) / weights.sum()


@dataclass(frozen=True)
class _Run:
    """Frames that follow each other with no gap, in one format."""

    start: float
    channels: tuple[str, ...]
    frame_format: tuple[str, str, int]


def is_surround(channels: Sequence[str]) -> bool:
    return len(channels) > 2 and "FC" in channels


def read_sound(sound: str | MediaFile, span: Span = WHOLE) -> np.ndarray:
    """Mono samples of a file, or of another value of a `wav.scp`. Empty if there is no sound track."""
    file = sound if isinstance(sound, MediaFile) else sound_file(sound)
    return np.concatenate([np.zeros(0, np.float32), *(block.mono() for block in read_blocks(file, span))])


def read_blocks(file: MediaFile, span: Span = WHOLE) -> Iterator[Block]:
    """All the channels, placed by their timestamps, with silence before a late start and in gaps."""
    rate = round(SAMPLE_RATE / span.speed)  # played at SAMPLE_RATE, these samples run at `speed`
    limit = np.inf if span.end is None else round((span.end - span.start) * rate)
    written = 0
    for run, frames in groupby(_frames_in_runs(file, span), key=lambda pair: pair[0]):
        position = round((run.start - span.start) * rate)
        while (silence := int(min(position, limit)) - written) > 0:
            yield Block(np.zeros((min(silence, _BLOCK_SAMPLES), 1), np.float32))
            written += min(silence, _BLOCK_SAMPLES)
        for samples in _resampled((frame for _, frame in frames), rate):
            if not np.isfinite(samples).all():
                raise UserError(f"{file.name} is damaged: some of its samples are not numbers")
            new = samples[max(0, written - position) : int(max(0, min(limit - position, len(samples))))]
            position += len(samples)
            written += len(new)
            if len(new):
                yield Block(new, run.channels)


def _frames_in_runs(file: MediaFile, span: Span) -> Iterator[tuple[_Run, av.AudioFrame]]:
    run = None
    expected_start = 0.0
    for timed in timed_frames(file, "audio", span):
        if span.end is not None and timed.start >= span.end:
            return
        frame = timed.frame
        frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
        if run is None or frame_format != run.frame_format or abs(timed.start - expected_start) > _MIN_GAP_SECONDS:
            channels = tuple(channel.name for channel in frame.layout.channels)
            run = _Run(timed.start, channels, frame_format)
            expected_start = timed.start
        expected_start += timed.end - timed.start
        yield run, frame


def _resampled(frames: Iterator[av.AudioFrame], rate: int) -> Iterator[np.ndarray]:
    """Arrays (time, channels) of about _BLOCK_SAMPLES at most."""
    resampler = av.AudioResampler("flt", rate=rate)

    def resampled_frames() -> Iterator[av.AudioFrame]:
        for frame in frames:
            frame.pts = None
            frame.time_base = Fraction(1, frame.sample_rate)
            yield from resampler.resample(frame)
        yield from resampler.resample(None)

    arrays: list[np.ndarray] = []
    length = 0
    for frame in resampled_frames():
        arrays.append(frame.to_ndarray().reshape(frame.samples, -1))
        length += frame.samples
        if length >= _BLOCK_SAMPLES:
            yield np.concatenate(arrays)
            arrays, length = [], 0
    if arrays:
        yield np.concatenate(arrays)


def save_sound(path: Path, samples: np.ndarray) -> None:
    """16 bits, scaled to full range: the model z-scores its input, so the level does not matter."""
    content = io.BytesIO()  # coded in memory, so that a killed process leaves no half-written sound
    scaled = samples * (_STORED_PEAK / (np.abs(samples).max() or 1))
    soundfile.write(content, scaled, SAMPLE_RATE, "PCM_16", format=path.suffix.removeprefix("."))
    with atomic_file(path) as partial:
        partial.write_bytes(content.getvalue())


@removing_damaged
def load_sound(path: str) -> np.ndarray:
    """Read a file that `save_sound` wrote."""
    try:
        return soundfile.read(path, dtype="float32")[0]
    except soundfile.SoundFileError:
        raise damaged(Path(path)) from None

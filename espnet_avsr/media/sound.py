"""Sound as mono 16 kHz samples on the file's clock."""

import tempfile
import warnings
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile

from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.files import atomic_file, damaged, removing_damaged
from espnet_avsr.media.container import open_media, timed_frames, track
from espnet_avsr.media.source import SAMPLE_RATE, WHOLE, Span, is_kaldi_specifier

# Timestamps are often rounded to a millisecond; a jump of half a video frame is a real gap.
_GAP = 0.02


def read_sound(sound: str, span: Span = WHOLE) -> np.ndarray:
    """Samples placed by their timestamps, with silence before a late start and in gaps. Empty if there is no track."""
    if is_kaldi_specifier(sound):
        return _read_kaldi(sound, span)
    rate = round(SAMPLE_RATE / span.speed)  # played at SAMPLE_RATE, these samples run at `speed`
    with open_media(Path(sound)) as container:
        stream = track(container, "audio")
        if stream is None:
            return np.zeros(0, np.float32)
        pieces, written = [np.zeros(0, np.float32)], 0
        for (time, _), run in groupby(_unbroken(timed_frames(container, stream, span.start), span), lambda x: x[0]):
            samples = _resampled((frame for _, frame in run), rate)
            gap = round((time - span.start) * rate) - written
            pieces += [np.zeros(max(gap, 0), np.float32), samples[max(-gap, 0) :]]
            written += len(pieces[-2]) + len(pieces[-1])
    return np.concatenate(pieces)[: None if span.end is None else round((span.end - span.start) * rate)]


def _unbroken(frames: Iterator[tuple[float, float, Any]], span: Span) -> Iterator[tuple[tuple[float, Any], Any]]:
    """Each frame with the start and format of its run: frames that follow each other with no gap or change."""
    run, expected = (0.0, None), 0.0
    for time, end, frame in frames:
        if span.end is not None and time >= span.end:
            return
        form: Any = (frame.format.name, frame.layout.name, frame.sample_rate)
        if form != run[1] or abs(time - expected) > _GAP:
            run, expected = (time, form), time
        expected += end - time
        yield run, frame


def _resampled(frames: Iterator[av.AudioFrame], rate: int) -> np.ndarray:
    """The mean of the channels; one that is wired the other way round is turned first, or it would cancel the rest."""
    resampler = av.AudioResampler("flt", rate=rate)
    pieces = []
    for frame in frames:
        frame.pts, frame.time_base = None, Fraction(1, frame.sample_rate)
        pieces += resampler.resample(frame)
    if not (pieces := pieces + resampler.resample(None)):
        return np.zeros(0, np.float32)
    channels: np.ndarray = np.concatenate([piece.to_ndarray().reshape(piece.samples, -1) for piece in pieces])
    products = channels.T @ channels
    power = products.diagonal()
    opposed = products[power.argmax()] < -0.5 * np.sqrt(power * power.max())
    return channels @ np.where(opposed, -1, 1).astype(np.float32) / len(power)


def _read_kaldi(specifier: str, span: Span) -> np.ndarray:
    rate, samples = _kaldi_samples(specifier)
    piece = samples[round(span.start * rate) : None if span.end is None else round(span.end * rate)]
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        soundfile.write(file.name, piece, rate, subtype="PCM_32")
        return read_sound(file.name, Span(speed=span.speed))


@lru_cache(1)  # a recording's segments follow each other
def _kaldi_samples(specifier: str) -> tuple[int, np.ndarray]:
    import kaldiio

    try:
        with warnings.catch_warnings(action="ignore"):
            rate, samples = kaldiio.load_mat(specifier)
        return int(rate), samples
    except Exception as error:  # kaldiio passes on whatever the shell or its parsers raise
        raise UserError(f"wav.scp entry '{specifier}' gives no sound: {first_line(error)}") from None


def save_sound(path: Path, samples: np.ndarray) -> None:
    """16 bits, scaled to full range: the model z-scores its input, so the level carries nothing."""
    with atomic_file(path) as partial:
        soundfile.write(partial, samples * (0.99 / (np.abs(samples).max() or 1)), SAMPLE_RATE, subtype="PCM_16")


@removing_damaged
def load_sound(path: str) -> np.ndarray:
    try:
        return soundfile.read(path, dtype="float32")[0]
    except soundfile.SoundFileError:
        raise damaged(Path(path)) from None

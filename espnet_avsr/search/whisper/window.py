"""The encoder's input: log-mel features, and the frames of the window that are worth computing.

Whisper expects its whole window, 30 s, however short the speech is. Cutting the padding off changes its words,
because the speech frames attend to the padding. So we thin the padding out instead: a few of its frames are kept, and
each counts in attention as many times as the frames that it stands for.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FFT_SAMPLES = 400
FRAME_SAMPLES = 320  # of an encoder frame: 20 ms
_STEP_SAMPLES = FRAME_SAMPLES // 2  # of a step of the features
_DYNAMIC_RANGE_BELS = 8.0
# So many frames of padding have features. The last but one is out of the convolutions' reach of sound and of the edge.
_FEATURE_MARGIN_FRAMES = 4
# The padding is kept whole just after the sound and at the end of the window, which draw the most attention.
_WHOLE_PADDING_FRAMES = 25
_SAMPLED_PADDING_FRAMES = 100


@dataclass(frozen=True)
class Window:
    """The encoder frames to compute: their places in the whole window, and how many frames each stands for."""

    positions: np.ndarray
    counts: np.ndarray

    @classmethod
    def whole(cls, frames: int) -> "Window":
        return cls(np.arange(frames), np.ones(frames, np.float32))

    @classmethod
    def shortened(cls, sound_frames: int, frames: int) -> "Window":
        first = sound_frames + _WHOLE_PADDING_FRAMES
        last = frames - _WHOLE_PADDING_FRAMES
        if last - first <= _SAMPLED_PADDING_FRAMES:
            return cls.whole(frames)
        spacing = (last - first) / _SAMPLED_PADDING_FRAMES
        sampled = (first + spacing * (np.arange(_SAMPLED_PADDING_FRAMES) + 0.5)).astype(int)
        positions = np.concatenate([np.arange(first), sampled, np.arange(last, frames)])
        counts = np.ones(len(positions), np.float32)
        counts[first : first + _SAMPLED_PADDING_FRAMES] = spacing
        return cls(positions, counts)


def count_frames(sound: np.ndarray) -> int:
    return math.ceil(len(sound) / FRAME_SAMPLES)


def log_mel(sound: np.ndarray, filters: np.ndarray, window_frames: int) -> np.ndarray:
    """Whisper's features (bands, steps) up to just past the sound. The rest of the window is like the last step."""
    frames = min(count_frames(sound) + _FEATURE_MARGIN_FRAMES, window_frames)
    padded = np.pad(sound.astype(np.float32), (0, frames * FRAME_SAMPLES - len(sound)))
    steps = sliding_window_view(np.pad(padded, FFT_SAMPLES // 2, "reflect"), FFT_SAMPLES)[:-1:_STEP_SAMPLES]
    hann = np.hanning(FFT_SAMPLES + 1)[:-1].astype(np.float32)
    power = np.abs(np.fft.rfft(steps * hann)) ** 2
    bels = np.log10(np.maximum(power @ filters, 1e-10))
    bels = np.maximum(bels, bels.max() - _DYNAMIC_RANGE_BELS)
    return np.ascontiguousarray((bels.T + 4) / 4)

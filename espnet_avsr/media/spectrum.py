"""A coarse spectrogram without torch, for comparing sounds with lips and with each other.

Stored fingerprints and trained weights depend on these numbers, so they must not change.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE

BANDS = 16
STEP_MS = 10
STEPS_PER_FRAME = 1000 // FRAME_RATE // STEP_MS

_WINDOW_SAMPLES = 512
_LOWEST_HERTZ = 60
_MEL_BREAK_HERTZ = 700  # the mel scale is the logarithm of a frequency plus this
_FLOOR_RATIO = 1e-2  # of a band's mean energy
_CEPSTRAL_COEFFICIENTS = 12


def log_bands(sound: np.ndarray) -> np.ndarray:
    """Log energy (steps, bands) in mel-spaced bands; step n is centred at n × 10 ms."""
    windows = sliding_window_view(np.pad(sound, _WINDOW_SAMPLES // 2), _WINDOW_SAMPLES)
    power = np.abs(np.fft.rfft(windows[:: SAMPLE_RATE * STEP_MS // 1000] * np.hanning(_WINDOW_SAMPLES))) ** 2
    edges = np.geomspace(_MEL_BREAK_HERTZ + _LOWEST_HERTZ, _MEL_BREAK_HERTZ + SAMPLE_RATE / 2, BANDS + 1)
    first_bins = ((edges[:-1] - _MEL_BREAK_HERTZ) * _WINDOW_SAMPLES / SAMPLE_RATE).astype(int)
    energy = np.add.reduceat(power, first_bins, axis=1)
    return np.log(energy + _FLOOR_RATIO * energy.mean(0) + 1e-12).astype(np.float32)


def cepstra(sound: np.ndarray) -> np.ndarray:
    """Twelve cepstral coefficients and their deltas (steps, 24), with the loudest step at a fixed level."""
    from scipy.fft import dct

    bands = log_bands(sound)
    loudest = np.log(np.exp(bands).sum(1).max())
    coefficients = dct(bands - loudest, norm="ortho")[:, :_CEPSTRAL_COEFFICIENTS]
    padded = np.pad(coefficients, ((2, 2), (0, 0)), "edge")
    return np.hstack([coefficients, padded[4:] - padded[:-4]])

"""A coarse spectrogram without torch, for comparing sounds with lips and with each other."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_avsr.media.source import SAMPLE_RATE

BANDS, STEP_MS = 16, 10
_WINDOW = 512


def log_bands(sound: np.ndarray) -> np.ndarray:
    """Log energy (steps, bands) in mel-spaced bands; step n is centred at n × 10 ms."""
    frames = sliding_window_view(np.pad(sound, _WINDOW // 2), _WINDOW)[:: SAMPLE_RATE * STEP_MS // 1000]
    power = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW))) ** 2
    edges = np.geomspace(700 + 60, 700 + SAMPLE_RATE / 2, BANDS + 1)[:-1] - 700
    energy = np.add.reduceat(power, (edges * _WINDOW / SAMPLE_RATE).astype(int), axis=1)
    return np.log(energy + 1e-2 * energy.mean(0) + 1e-12).astype(np.float32)


def cepstra(sound: np.ndarray) -> np.ndarray:
    """Twelve cepstral coefficients and their slopes (steps, 24), with the loudest step at a fixed level."""
    from scipy.fft import dct

    bands = log_bands(sound)
    coefficients = dct(bands - np.log(np.exp(bands).sum(1).max()), norm="ortho")[:, :12]
    padded = np.pad(coefficients, ((2, 2), (0, 0)), "edge")
    return np.hstack([coefficients, padded[4:] - padded[:-4]])

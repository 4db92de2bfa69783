"""Reverberation, from a measured impulse response or a simulated room."""

from functools import lru_cache

import numpy as np

from espnet_avsr.io.extras import require
from espnet_avsr.media.source import SAMPLE_RATE

SIMULATED_ROOMS = 8


def reverberated(sound: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The sound convolved with `response`, at its own length and power. The direct sound stays in sync."""
    from scipy.signal import fftconvolve

    direct = int(np.argmax(np.abs(response) >= np.abs(response).max() / 2))
    reverberant = fftconvolve(sound, response)[direct : direct + len(sound)]
    return (reverberant * np.linalg.norm(sound) / (np.linalg.norm(reverberant) or 1)).astype(np.float32)


@lru_cache(4 * SIMULATED_ROOMS)
def simulated_response(rt60: float, number: int) -> np.ndarray:
    """One of a fixed series of shoebox rooms, with walls that by Sabine's formula give `rt60` seconds."""
    require("pyroomacoustics", "room", "a simulated room")
    import pyroomacoustics as acoustics

    rng = np.random.default_rng(number)
    size = rng.uniform((4, 3.5, 2.6), (8, 6, 3.4))
    absorption, order = acoustics.inverse_sabine(rt60, size)
    room = acoustics.ShoeBox(size, SAMPLE_RATE, materials=acoustics.Material(absorption), max_order=order)
    room.add_source(size * rng.uniform((0.2, 0.2, 0.45), (0.4, 0.8, 0.55)))
    room.add_microphone(size * rng.uniform((0.6, 0.2, 0.35), (0.8, 0.8, 0.55)))
    room.compute_rir()
    return room.rir[0][0]

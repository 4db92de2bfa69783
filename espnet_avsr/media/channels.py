"""Telling channels that record one sound (stereo) from channels that each hold their own (the sides of a call)."""

import numpy as np

from espnet_avsr.media.sound import Block, is_surround
from espnet_avsr.media.source import SAMPLE_RATE, SAMPLES_PER_FRAME

_MAX_CHANNELS = 8  # more are a microphone array
_MIN_FRAMES = 25
_SPEECH_BAND_HERTZ = (200, 3500)
_SILENT_POWER_RATIO = 1e-6  # of the strongest channel
_LEVEL_FLOOR_RATIO = 1e-4  # of a channel's mean power; changes below it are only hiss
# Microphones in one room are coherent if they are close together, and get louder together wherever they are.
_MIN_SHARED_COHERENCE = 0.2
_MIN_SHARED_LEVEL_CORRELATION = 0.15
_CHANCE_DEVIATIONS = 3.5  # over n frames, a correlation of 1 / sqrt(n) is one standard deviation of chance


class ChannelStatistics:
    """Takes the blocks of a recording, and says which of its channels belong together."""

    def __init__(self) -> None:
        self._channels = 0
        self._frames = 0
        self._cross_spectra: np.ndarray = np.zeros(1)  # (frequencies, channels, channels)
        self._level_products: np.ndarray = np.zeros(1)  # (channels, channels)

    def add(self, block: Block) -> None:
        channels = len(block.channels)
        frames = len(block.samples) // SAMPLES_PER_FRAME
        if is_surround(block.channels) or not 1 < channels <= _MAX_CHANNELS:
            return
        if self._channels not in (0, channels) or frames < 2:
            return
        framed = block.samples[: frames * SAMPLES_PER_FRAME].reshape(frames, SAMPLES_PER_FRAME, channels)
        window = np.hanning(SAMPLES_PER_FRAME).astype(np.float32)[:, None]
        low, high = (hertz * SAMPLES_PER_FRAME // SAMPLE_RATE for hertz in _SPEECH_BAND_HERTZ)
        spectra = np.fft.rfft(framed * window, axis=1)[:, low:high]
        power = np.square(np.abs(spectra)).mean(axis=1)
        level_changes = np.diff(np.log(power + _LEVEL_FLOOR_RATIO * power.mean(axis=0) + 1e-20), axis=0)
        self._channels = channels
        self._frames += frames
        self._cross_spectra = self._cross_spectra + np.einsum("tfa,tfb->fab", spectra, spectra.conj()).astype(complex)
        self._level_products = self._level_products + level_changes.T @ level_changes

    def independent_groups(self) -> list[list[int]]:
        """Groups of channels that share no sound with each other. Silent channels are in none."""
        if self._frames < _MIN_FRAMES:
            return []
        spectra = self._cross_spectra.diagonal(axis1=1, axis2=2).real
        coherence = np.square(np.abs(self._cross_spectra)) / (spectra[:, :, None] * spectra[:, None, :] + 1e-30)
        level_scales = np.sqrt(self._level_products.diagonal()) + 1e-9
        level_correlation = self._level_products / np.outer(level_scales, level_scales)
        min_correlation = max(_MIN_SHARED_LEVEL_CORRELATION, _CHANCE_DEVIATIONS / np.sqrt(self._frames))
        shared = (coherence.mean(axis=0) > _MIN_SHARED_COHERENCE) | (level_correlation > min_correlation)
        power = spectra.sum(axis=0)
        groups: list[list[int]] = []
        for channel in np.flatnonzero(power > _SILENT_POWER_RATIO * power.max()).tolist():
            joined = [group for group in groups if shared[channel, group].any()]
            groups = [group for group in groups if group not in joined]
            groups.append([*(member for group in joined for member in group), channel])
        return sorted(groups)

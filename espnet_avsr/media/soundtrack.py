"""A recording's sound, of any length, with the probability of speech at each moment."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import numpy as np

from espnet_avsr.media.channels import ChannelStatistics
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.sound import Block, read_blocks
from espnet_avsr.media.source import FRAME_RATE, SAMPLES_PER_FRAME
from espnet_avsr.media.vad import speech_probability

_VAD_WINDOW_FRAMES = 240 * FRAME_RATE  # each window is scaled by its own peak
_BYTES_PER_FRAME = SAMPLES_PER_FRAME * np.dtype(np.float32).itemsize
_SPEECH_PROBABILITY = 0.5
_LOUD_PERCENTILE = 95


class Soundtrack:
    """Mono sound in `storage`. `voice` (the probability of speech) and `power` have a value for each video frame."""

    def __init__(self, blocks: Iterable[np.ndarray], storage: BinaryIO) -> None:
        self._storage = storage
        for block in blocks:
            storage.write(block.astype(np.float32).tobytes())
        frames = -(-storage.tell() // _BYTES_PER_FRAME)
        self.voice = np.zeros(frames)
        self.power = np.zeros(frames)
        for start in range(0, frames, _VAD_WINDOW_FRAMES):
            stop = min(start + _VAD_WINDOW_FRAMES, frames)
            samples = self.samples(start, stop)
            samples = np.pad(samples, (0, -len(samples) % SAMPLES_PER_FRAME))
            self.voice[start:stop] = speech_probability(samples)
            self.power[start:stop] = np.square(samples).reshape(-1, SAMPLES_PER_FRAME).mean(axis=1)

    @property
    def loud_power(self) -> float:
        """The power of the recording's loud parts."""
        return float(np.percentile(self.power, _LOUD_PERCENTILE)) if len(self.power) else 0.0

    def samples(self, start: int, stop: int) -> np.ndarray:
        """From one video frame to another, or to the end of the sound."""
        self._storage.seek(start * _BYTES_PER_FRAME)
        return np.frombuffer(self._storage.read((stop - start) * _BYTES_PER_FRAME), np.float32)


@contextmanager
def open_soundtracks(file: MediaFile | None, split_channels: bool = False) -> Iterator[list[Soundtrack]]:
    """One soundtrack, empty if there is no sound. With `split_channels`, one for each channel that has its own speech.

    The samples are kept in temporary files with no name, so that nothing stays on disk even if the process is killed.
    """
    with ExitStack() as stack:

        def soundtrack(blocks: Iterable[np.ndarray]) -> Soundtrack:
            return Soundtrack(blocks, stack.enter_context(tempfile.TemporaryFile()))

        statistics = ChannelStatistics()

        def mixed_blocks() -> Iterator[np.ndarray]:
            for block in read_blocks(file) if file else ():
                if split_channels:
                    statistics.add(block)
                yield block.mono()

        tracks = [soundtrack(mixed_blocks())]
        if file and len(groups := statistics.independent_groups()) > 1:
            separate = [soundtrack(_mono_of(block, group) for block in read_blocks(file)) for group in groups]
            tracks = [track for track in separate if (track.voice > _SPEECH_PROBABILITY).any()] or tracks
        yield tracks


def _mono_of(block: Block, channels: list[int]) -> np.ndarray:
    """A block with other channels than most of the file, such as the silence in a gap, belongs to every group."""
    if max(channels) >= len(block.channels):
        return block.mono()
    return Block(block.samples[:, channels], tuple(block.channels[channel] for channel in channels)).mono()

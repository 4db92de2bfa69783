"""What the branches of the frontend share."""

from abc import ABC, abstractmethod

from torch import nn

from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.nn.stream import Stream


class AudioBranch(nn.Module, ABC):
    """Z-scored samples to features of `size` values. SpecAugment acts between the two steps."""

    size: int

    @abstractmethod
    def features(self, sound: Stream) -> Stream: ...

    def forward(self, features: Stream) -> Stream:
        return features


class VideoBranch(nn.Module, ABC):
    """Crops, uint8 (B, T, H, W, C) in the form `pixels`, to features of `size` values."""

    size: int
    pixels: Pixels

    @abstractmethod
    def forward(self, lips: Stream) -> Stream: ...

    def cache_key(self) -> str | None:
        """What its features depend on besides the crops; None if training changes them."""
        return None


class TemporalConvolutions(nn.Module):
    """Residual convolutions over five steps, dilated so that together they span a word."""

    def __init__(self, size: int, blocks: int, dropout: float) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(_Block(size, 2 ** (block % 3), dropout) for block in range(blocks)))
        self.norm = nn.LayerNorm(size)

    def forward(self, stream: Stream) -> Stream:
        return stream.with_values(self.norm(self.blocks(stream).values))


class _Block(nn.Module):
    def __init__(self, size: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.convolution = nn.LayerNorm(size), nn.Conv1d(size, size, 5, dilation=dilation)
        self.out = nn.Sequential(nn.GELU(), nn.Dropout(dropout), nn.Linear(size, size))

    def forward(self, stream: Stream) -> Stream:
        extended = stream.with_values(self.norm(stream.values)).mirrored(2 * self.convolution.dilation[0])
        update = self.convolution(extended.transpose(1, 2)).transpose(1, 2).contiguous()
        return stream.with_values(stream.values + self.out(update))

"""What the branches of the frontend share."""

from abc import ABC, abstractmethod

from torch import nn

from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.model.stream import Stream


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
    """Residual convolutions over time, dilated to span a word, which see masked steps as zeros."""

    def __init__(self, size: int, blocks: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(blocks))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(size, size, kernel, padding="same", dilation=2 ** (n % 3)) for n in range(blocks)
        )
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(size)

    def forward(self, stream: Stream) -> Stream:
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            update = convolution(stream.with_values(norm(stream.values)).zeroed().transpose(1, 2)).transpose(1, 2)
            stream = stream.with_values(stream.values + self.dropout(update.relu()))
        return stream.with_values(self.norm(stream.values))

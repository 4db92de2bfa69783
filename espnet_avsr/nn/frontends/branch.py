"""What the frontend asks of its audio branch and its video branch."""

from abc import ABC, abstractmethod

from torch import nn

from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.nn.stream import Stream


class Branch(nn.Module, ABC):
    """It gives features of `size` values. What its frozen part computes can be cached, and used in every epoch."""

    size: int

    def cache_key(self) -> str | None:
        """What `frozen_features` depends on besides its input; None if there is nothing to cache."""
        return None

    def frozen_features(self, stream: Stream) -> Stream:
        """The output (1, T, size) of the frozen part, for one utterance."""
        raise NotImplementedError

    def from_frozen_features(self, cached: Stream) -> Stream:
        """Run the part that is trained, on a batch of `frozen_features`."""
        return cached


class AudioBranch(Branch):
    """Standardised samples to features, in two steps. SpecAugment acts between them."""

    @abstractmethod
    def features(self, sound: Stream) -> Stream: ...

    def forward(self, features: Stream) -> Stream:
        return features


class VideoBranch(Branch):
    """Lip crops, uint8 (B, T, H, W, C) in the form `pixels`, to features."""

    pixels: Pixels

    @abstractmethod
    def forward(self, lips: Stream) -> Stream: ...

    def frozen_features(self, stream: Stream) -> Stream:
        return self(stream)

    def checkpoint_activations(self) -> None:
        """For a large branch that is not a `PretrainedNetwork`: see `Network.checkpoint_activations`."""

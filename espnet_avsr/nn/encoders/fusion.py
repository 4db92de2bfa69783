"""What the model asks of an encoder, and the plainest one."""

from abc import abstractmethod

import torch
from espnet2.asr.encoder.abs_encoder import AbsEncoder
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.stream import Stream


class Fusion(AbsEncoder):
    """Fuses one or two streams (B, T, input size) of any rates into one (B, steps, size) of 50 steps a second."""

    size: int
    depth: int = 1  # how many outputs `layer_outputs` gives

    @abstractmethod
    def layer_outputs(self, streams: dict[str, Stream], steps: int, every: bool) -> list[Tensor]:
        """The output; with `every`, after those of the earlier layers, for intermediate CTC."""

    def forward(self, streams: dict[str, Stream], steps: int) -> Tensor:
        return self.layer_outputs(streams, steps, False)[-1]

    def output_size(self) -> int:
        return self.size


class Concatenation(Fusion):
    """No layers: the head sits on the frontend's own features."""

    def __init__(self, input_sizes: dict[str, int], dropout_rate: float = 0.1) -> None:
        super().__init__()
        self.size, self.dropout = sum(input_sizes.values()), nn.Dropout(dropout_rate)

    def layer_outputs(self, streams: dict[str, Stream], steps: int, every: bool) -> list[Tensor]:
        return [self.dropout(torch.cat([each.resampled(ENCODER_RATE, steps).zeroed() for each in streams.values()], 2))]

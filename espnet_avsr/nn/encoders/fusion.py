"""What a hybrid network asks of an encoder, and the simplest one."""

from abc import abstractmethod
from collections.abc import Iterable

import torch
from espnet2.asr.encoder.abs_encoder import AbsEncoder
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.stream import FeatureSizes, Stream


class Fusion(AbsEncoder):
    """Fuses one or two streams (B, T, features) of any rates into one (B, steps, size) of 50 steps a second."""

    size: int
    depth: int = 1  # how many outputs `layer_outputs` can give

    @abstractmethod
    def layer_outputs(self, streams: dict[str, Stream], steps: int, intermediate: bool) -> list[Tensor]:
        """The output comes last. With `intermediate`, the outputs of earlier layers come before it, for their CTC."""

    def forward(self, streams: dict[str, Stream], steps: int) -> Tensor:
        return self.layer_outputs(streams, steps, intermediate=False)[-1]

    def output_size(self) -> int:
        return self.size


class Concatenation(Fusion):
    """It has no layers, so the CTC head reads the frontend's features."""

    def __init__(self, input_size: FeatureSizes, dropout_rate: float = 0.1) -> None:
        super().__init__()
        self.size = int(input_size)
        self.dropout = nn.Dropout(dropout_rate)

    def layer_outputs(self, streams: dict[str, Stream], steps: int, intermediate: bool) -> list[Tensor]:
        return [self.dropout(joined_by_frame(streams.values(), steps).values)]


def joined_by_frame(streams: Iterable[Stream], steps: int) -> Stream:
    """The streams' features side by side at 50 steps a second, with zeros where a stream is masked."""
    resampled = [stream.resampled(ENCODER_RATE, steps) for stream in streams]
    values = torch.cat([stream.zeroed() for stream in resampled], 2)
    return Stream(values, resampled[0].mask | resampled[-1].mask, ENCODER_RATE)

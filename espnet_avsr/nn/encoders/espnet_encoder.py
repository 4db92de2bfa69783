"""One of ESPnet's own encoders, such as the Conformer, over streams that are joined frame by frame."""

from typing import Any

import torch
from torch import Tensor, nn

from espnet_avsr.nn.encoders.fusion import Fusion, joined_by_frame
from espnet_avsr.nn.stream import Stream, is_exporting


class EspnetEncoder(Fusion):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        if not (isinstance(encoder.embed, nn.Sequential) and isinstance(encoder.embed[0], nn.Linear)):
            raise ValueError("encoder_conf.input_layer must be linear, since CTC needs all 50 steps of a second")
        if getattr(encoder, "interctc_use_conditioning", False):
            raise ValueError("encoder_conf.interctc_use_conditioning is not supported")
        self.encoder = encoder
        self.size = encoder.output_size()
        self.depth = 1 + len(encoder.interctc_layer_idx or ())

    def layer_outputs(self, streams: dict[str, Stream], steps: int, intermediate: bool) -> list[Tensor]:
        joined = joined_by_frame(streams.values(), steps)
        if is_exporting():
            return self._outputs(joined.values, torch.ones_like(joined.mask).sum(1), intermediate)
        lengths = joined.lengths().clamp(min=1)
        if self.training:
            return [_padded(each, steps) for each in self._outputs(joined.values, lengths, intermediate)]
        # One at a time, since with some of their options the padding changes a result.
        rows = [self._outputs(joined.values[[n]], lengths[[n]], intermediate) for n in range(len(lengths))]
        return [torch.cat([_padded(row, steps) for row in layer]) for layer in zip(*rows, strict=True)]

    def _outputs(self, values: Tensor, lengths: Tensor, intermediate: bool) -> list[Tensor]:
        output = self.encoder(values if is_exporting() else values[:, : int(lengths.max())], lengths)[0]
        last, earlier = output if isinstance(output, tuple) else (output, [])
        return [*(each for _, each in earlier), last] if intermediate else [last]


def _padded(values: Tensor, steps: int) -> Tensor:
    return nn.functional.pad(values, (0, 0, 0, steps - values.shape[1]))

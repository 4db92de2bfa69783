"""BiModalHformer: hierarchical and cross-modal attention. Equation numbers are the paper's."""

from typing import Any

import torch
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.encoders.fusion import Fusion, joined_by_frame
from espnet_avsr.nn.layers import Embedding, StreamLayer
from espnet_avsr.nn.stream import FeatureSizes, Stream


class BiModalHformer(Fusion):
    """The paper's ablations are switches.

    Without `history`, layers do not attend to earlier levels and only the last level is used. Without `cross_modal`,
    the streams first meet in eq. 13. `early_fusion` joins them frame by frame before the layers.
    """

    def __init__(
        self,
        input_size: FeatureSizes,
        output_size: int = 256,
        attention_heads: int = 4,
        linear_units: int = 1024,
        num_blocks: int = 3,
        dropout_rate: float = 0.3,
        history: bool = True,
        cross_modal: bool = True,
        early_fusion: bool = False,
        clock_shift: float = 0.0,
        standardize_input: bool = False,
    ) -> None:
        super().__init__()
        input_sizes = input_size.of_streams
        self.size = size = output_size
        self.depth = num_blocks
        self.embed = Embedding(input_sizes, size, dropout_rate, clock_shift, standardize_input)
        self.join = nn.Linear(len(input_sizes) * size, size) if early_fusion else None
        names = ["joined"] if early_fusion else list(input_sizes)
        shape = (size, attention_heads, linear_units, dropout_rate, history, cross_modal and len(names) == 2)
        self.layers: Any = nn.ModuleList()
        for number in range(1, num_blocks + 1):
            parts = {name: StreamLayer(*shape) for name in names}
            for name, part in parts.items():
                part.label_attention(f"encoder.layer{number}.{name}")
            self.layers.append(nn.ModuleList(parts.values()))
        self.levels_used = num_blocks if history else 1
        self.project = nn.Linear(self.levels_used * size, size)
        self.weigh = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in names)
        self.norm = nn.LayerNorm(size)

    def layer_outputs(self, streams: dict[str, Stream], steps: int, intermediate: bool) -> list[Tensor]:
        first = self.embed(streams)
        if self.join is not None:
            joined = joined_by_frame(first, steps)
            first = [joined.with_values(self.join(joined.values))]
        levels = [[stream] for stream in first]  # for each stream, the embedding and then each layer's output
        for layer in self.layers:
            with_history = [part.history_attention(own) for part, own in zip(layer, levels, strict=True)]
            for part, own, stream, other in zip(layer, levels, with_history, reversed(with_history), strict=True):
                own.append(part.cross_modal_attention(stream, other))
        summaries = [  # eq. 11-12
            own[0].with_values(self.project(torch.cat([level.values for level in own[-self.levels_used :]], 2)))
            for own in levels
        ]
        earlier = list(zip(*levels, strict=True))[1:-1] if intermediate else []
        return [self._fused(list(level), steps) for level in (*earlier, summaries)]

    def _fused(self, streams: list[Stream], steps: int) -> Tensor:
        """Eq. 13."""
        weighed = [stream.with_values(weigh(stream.values)) for stream, weigh in zip(streams, self.weigh, strict=True)]
        return self.norm(sum(stream.resampled(ENCODER_RATE, steps).zeroed() for stream in weighed))

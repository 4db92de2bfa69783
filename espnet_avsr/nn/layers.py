"""The layers that our encoders are made of. Equation numbers are the paper's."""

import torch
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.stream import Stream

_FEATURE_FLOOR = 1e-2  # of the features' standard deviation, so that features that never change are not amplified


class Embedding(nn.ModuleDict):
    """Each stream projected to `size`, plus its position. A position is a time, so both streams use the same codes.

    In training, `clock_shift` adds a random offset of up to that many seconds to an utterance's positions. Without it,
    on a small corpus of similar sentences, CTC learns to emit words at fixed times and not where they are spoken.

    `standardize` gives each utterance's features zero mean and unit variance. Those of a pretrained network can vary
    several times less than the position codes, and training then takes many epochs to find them.
    """

    def __init__(
        self, input_sizes: dict[str, int], size: int, dropout: float, clock_shift: float, standardize: bool
    ) -> None:
        if size % 2:
            raise ValueError("output_size must be even")
        super().__init__({name: nn.Linear(width, size) for name, width in input_sizes.items()})
        self._size = size
        self._dropout = dropout
        self._clock_shift = clock_shift
        self._standardize = standardize

    def forward(self, streams: dict[str, Stream]) -> list[Stream]:
        start = torch.zeros_like(next(iter(streams.values())).mask[:, :1], dtype=torch.float32)
        if self.training and self._clock_shift:
            start.uniform_(-self._clock_shift, self._clock_shift)
        return [self._embedded(streams[name], linear, start) for name, linear in self.items()]

    def _embedded(self, stream: Stream, linear: nn.Module, start: Tensor) -> Stream:
        seconds = start + (torch.arange(stream.mask.shape[1], device=start.device).float() + 0.5) / stream.rate
        frequencies = ENCODER_RATE * 1e4 ** -(torch.arange(0, self._size, 2, device=start.device) / self._size)
        angles = seconds[:, :, None] * frequencies
        if self._standardize:
            stream = stream.standardised(_FEATURE_FLOOR)
        values = linear(stream.zeroed()) + torch.cat([angles.sin(), angles.cos()], 2)
        return stream.with_values(nn.functional.dropout(values, self._dropout, self.training))


class Attention(nn.Module):
    """Multi-head attention (eq. 3-5) as a pre-norm residual step. A wholly masked memory adds nothing."""

    label: str | None = None  # its name in attention plots, in place of its name among the modules

    def __init__(self, size: int, heads: int, dropout: float, attends_to_itself: bool = False) -> None:
        super().__init__()
        if size % heads:
            raise ValueError("output_size must be a multiple of attention_heads")
        self.heads = heads
        self.norm = nn.LayerNorm(size)
        self.memory_norm = None if attends_to_itself else nn.LayerNorm(size)
        self.query = nn.Linear(size, size)
        self.key_value = nn.Linear(size, 2 * size)
        self.out = nn.Linear(size, size)
        self.dropout = nn.Dropout(dropout)

    def forward(self, stream: Stream, memory: Stream) -> Stream:
        has_memory = memory.mask.any(1, keepdim=True)
        visible = (memory.mask | ~has_memory)[:, None, None]  # a softmax over no keys would be NaN
        attended = _attend(*self._projections(stream, memory), visible)
        update = self.out(attended.transpose(1, 2).flatten(2)) * has_memory[:, :, None]
        return stream.with_values(stream.values + self.dropout(update))

    def weights(self, stream: Stream, memory: Stream) -> Tensor:
        """The attention weights (B, heads, steps of `stream`, steps of `memory`), for plots."""
        queries, keys, _ = self._projections(stream, memory)
        scores = queries @ keys.mT / keys.shape[3] ** 0.5
        return scores.masked_fill(~memory.mask[:, None, None], -torch.inf).softmax(3).nan_to_num()

    def _projections(self, stream: Stream, memory: Stream) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, each (B, heads, T, size / heads)."""
        normed = self.norm(stream.values)
        keys, values = self.key_value(self.memory_norm(memory.values) if self.memory_norm else normed).chunk(2, dim=2)
        return self._by_head(self.query(normed)), self._by_head(keys), self._by_head(values)

    def _by_head(self, values: Tensor) -> Tensor:
        return values.unflatten(2, (self.heads, -1)).transpose(1, 2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    if queries.is_cpu and queries.dtype == torch.bfloat16:  # there the fused kernel takes several times as long
        bias = torch.zeros_like(visible, dtype=queries.dtype).masked_fill(~visible, -torch.inf)
        return (queries / keys.shape[3] ** 0.5 @ keys.mT + bias).softmax(3) @ values
    return nn.functional.scaled_dot_product_attention(queries, keys, values, visible)


class StreamLayer(nn.Module):
    """The part of an encoder layer that belongs to one stream."""

    def __init__(self, size: int, heads: int, units: int, dropout: float, history: bool, cross_modal: bool) -> None:
        super().__init__()
        self.intra = Attention(size, heads, dropout, attends_to_itself=True)
        self.history = Attention(size, heads, dropout) if history else None
        self.cross = Attention(size, heads, dropout) if cross_modal else None
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, units), nn.GELU(), nn.Linear(units, size), nn.Dropout(dropout)
        )

    def label_attention(self, prefix: str) -> None:
        """Name the attention modules for plots."""
        for kind, attention in (("self", self.intra), ("history", self.history), ("cross_modal", self.cross)):
            if attention is not None:
                attention.label = f"{prefix}.{kind}_attn"

    def history_attention(self, levels: list[Stream]) -> Stream:
        """Attend to the latest level, then to all levels so far, joined along time (eq. 6-8)."""
        stream = self.intra(levels[-1], levels[-1])
        if self.history is None:
            return stream
        memory = Stream(
            torch.cat([level.values for level in levels], 1), stream.mask.repeat(1, len(levels)), stream.rate
        )
        return self.history(stream, memory)

    def cross_modal_attention(self, stream: Stream, other: Stream) -> Stream:
        """Attend to the other stream (eq. 9-10), then feed forward."""
        if self.cross is not None:
            stream = self.cross(stream, other)
        return stream.with_values(stream.values + self.feed_forward(stream.values))

    def forward(self, stream: Stream) -> Stream:
        """With neither history nor another stream, it is a plain Transformer layer."""
        return self.cross_modal_attention(self.history_attention([stream]), stream)

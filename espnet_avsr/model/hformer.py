"""BiModalHformer: hierarchical and cross-modal attention. Equation numbers are the paper's."""

from typing import Any

import torch
from espnet2.asr.encoder.abs_encoder import AbsEncoder
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.model.stream import Stream


class Attention(nn.Module):
    """Multi-head attention (eq. 3-5) as a pre-norm residual step. A wholly masked memory adds nothing."""

    def __init__(self, size: int, heads: int, dropout: float, attends_to_itself: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(size)
        self.memory_norm = None if attends_to_itself else nn.LayerNorm(size)
        self.query, self.key_value, self.out = nn.Linear(size, size), nn.Linear(size, 2 * size), nn.Linear(size, size)
        self.dropout = nn.Dropout(dropout)

    def forward(self, stream: Stream, memory: Stream) -> Stream:
        normed = self.norm(stream.values)
        key, value = self.key_value(self.memory_norm(memory.values) if self.memory_norm else normed).chunk(2, dim=2)
        present = memory.mask.any(1, keepdim=True)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (self.query(normed), key, value))
        attended = nn.functional.scaled_dot_product_attention(q, k, v, (memory.mask | ~present)[:, None, None])
        update = self.out(attended.transpose(1, 2).flatten(2)) * present[:, :, None]
        return stream.with_values(stream.values + self.dropout(update))


class StreamLayer(nn.Module):
    """One stream's share of a layer."""

    def __init__(self, size: int, heads: int, units: int, dropout: float, history: bool, cross_modal: bool) -> None:
        super().__init__()
        self.intra = Attention(size, heads, dropout, attends_to_itself=True)
        self.history = Attention(size, heads, dropout) if history else None
        self.cross = Attention(size, heads, dropout) if cross_modal else None
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, units), nn.GELU(), nn.Linear(units, size), nn.Dropout(dropout)
        )

    def recall(self, levels: list[Stream]) -> Stream:
        """Attend to the latest level, then to all levels so far, joined along time (eq. 6-8)."""
        stream = self.intra(levels[-1], levels[-1])
        if self.history is None:
            return stream
        memory = Stream(
            torch.cat([level.values for level in levels], 1), stream.mask.repeat(1, len(levels)), stream.rate
        )
        return self.history(stream, memory)

    def consult(self, stream: Stream, other: Stream) -> Stream:
        """Attend to the other stream (eq. 9-10), then feed forward."""
        if self.cross is not None:
            stream = self.cross(stream, other)
        return stream.with_values(stream.values + self.feed_forward(stream.values))


class BiModalHformer(AbsEncoder):
    """Fuses one or two streams of any rates into one of 50 steps a second.

    The ablations are switches. Without `history`, layers do not attend to earlier levels and only the last level is
    used. Without `cross_modal`, the streams first meet in eq. 13. `early_fusion` makes them one before the layers.

    In training, `clock_shift` starts each utterance's clock up to that many seconds off zero. On a small corpus of
    like sentences, CTC otherwise learns to place words by the clock, not where they are spoken.
    """

    def __init__(
        self,
        input_sizes: dict[str, int],
        output_size: int = 256,
        attention_heads: int = 4,
        linear_units: int = 1024,
        num_blocks: int = 3,
        dropout_rate: float = 0.3,
        history: bool = True,
        cross_modal: bool = True,
        early_fusion: bool = False,
        clock_shift: float = 0.0,
    ) -> None:
        super().__init__()
        if output_size % 2 or output_size % attention_heads:
            raise ValueError("output_size must be even and a multiple of attention_heads")
        size = self._size = output_size
        self._clock_shift = clock_shift
        self.embed = nn.ModuleDict({name: nn.Linear(width, size) for name, width in input_sizes.items()})
        self.dropout = nn.Dropout(dropout_rate)
        self.join = nn.Linear(len(input_sizes) * size, size) if early_fusion else None
        names = ["joined"] if early_fusion else list(input_sizes)
        shape = (size, attention_heads, linear_units, dropout_rate, history, cross_modal and len(names) == 2)
        self.layers: Any = nn.ModuleList(nn.ModuleList(StreamLayer(*shape) for _ in names) for _ in range(num_blocks))
        self.levels_used = num_blocks if history else 1
        self.project = nn.Linear(self.levels_used * size, size)
        self.weigh = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in names)
        self.norm = nn.LayerNorm(size)

    def output_size(self) -> int:
        return self._size

    def forward(self, streams: dict[str, Stream], steps: int) -> Tensor:
        """Streams of (B, T, input size) to (B, steps, output size)."""
        mask = next(iter(streams.values())).mask
        start = torch.zeros(len(mask), 1, device=mask.device)
        if self.training and self._clock_shift:
            start.uniform_(-self._clock_shift, self._clock_shift)
        first = [self._embedded(streams[name], linear, start) for name, linear in self.embed.items()]  # eq. 2
        if self.join is not None:
            first = [stream.resampled(ENCODER_RATE, steps) for stream in first]
            joined = self.join(torch.cat([stream.zeroed() for stream in first], 2))
            first = [Stream(joined, first[0].mask | first[-1].mask, ENCODER_RATE)]
        levels = [[stream] for stream in first]
        for layer in self.layers:
            recalled = [half.recall(own) for half, own in zip(layer, levels, strict=True)]
            for half, own, stream, other in zip(layer, levels, recalled, reversed(recalled), strict=True):
                own.append(half.consult(stream, other))
        fused = []
        for own, weigh in zip(levels, self.weigh, strict=True):
            summary = self.project(torch.cat([level.values for level in own[-self.levels_used :]], 2))  # eq. 11-12
            fused.append(own[0].with_values(weigh(summary)).resampled(ENCODER_RATE, steps).zeroed())
        return self.norm(sum(fused))  # eq. 13

    def _embedded(self, stream: Stream, linear: nn.Module, start: Tensor) -> Stream:
        """Positions are times since `start` (B, 1), so that both streams give one moment the same code."""
        seconds = start + (torch.arange(stream.mask.shape[1], device=start.device) + 0.5) / stream.rate
        frequencies = ENCODER_RATE * 1e4 ** -(torch.arange(0, self._size, 2, device=start.device) / self._size)
        angles = seconds[:, :, None] * frequencies
        return stream.with_values(self.dropout(linear(stream.zeroed()) + torch.cat([angles.sin(), angles.cos()], 2)))

"""The fusion of MLCA-AVSR (Wang et al., 2024): cross-attention at several depths of two encoders."""

from typing import Any

from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.encoders.fusion import Fusion
from espnet_avsr.nn.layers import Attention, Embedding, StreamLayer
from espnet_avsr.nn.stream import FeatureSizes, Stream


class Mlca(Fusion):
    """A block is `layers_per_block` layers for each stream, and then cross-attention between the streams.

    The sum of a block's two outputs is its fused feature. The encoder's output is the sum of all the blocks' features.
    """

    def __init__(
        self,
        input_size: FeatureSizes,
        output_size: int = 256,
        attention_heads: int = 4,
        linear_units: int = 1024,
        num_blocks: int = 3,
        layers_per_block: int = 1,
        dropout_rate: float = 0.3,
        clock_shift: float = 0.0,
        standardize_input: bool = False,
    ) -> None:
        super().__init__()
        input_sizes = input_size.of_streams
        self.size = output_size
        self.depth = num_blocks
        self.embed = Embedding(input_sizes, output_size, dropout_rate, clock_shift, standardize_input)
        shape = (output_size, attention_heads, linear_units, dropout_rate, layers_per_block, len(input_sizes) == 2)
        self.blocks: Any = nn.ModuleList(
            nn.ModuleList(_StreamBlock(*shape) for _ in input_sizes) for _ in range(num_blocks)
        )
        self.norm = nn.LayerNorm(output_size)

    def layer_outputs(self, streams: dict[str, Stream], steps: int, intermediate: bool) -> list[Tensor]:
        current, fused = self.embed(streams), []
        for block in self.blocks:
            own = [part.self_attention(stream) for part, stream in zip(block, current, strict=True)]
            current = [part.cross_attention(*pair) for part, *pair in zip(block, own, reversed(own), strict=True)]
            fused.append(sum(stream.resampled(ENCODER_RATE, steps).zeroed() for stream in current))
        return [self.norm(values) for values in (*(fused[:-1] if intermediate else ()), sum(fused))]


class _StreamBlock(nn.Module):
    def __init__(self, size: int, heads: int, units: int, dropout: float, layers: int, has_other: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(StreamLayer(size, heads, units, dropout, False, False) for _ in range(layers)))
        self.intra = Attention(size, heads, dropout, attends_to_itself=True)
        self.cross = Attention(size, heads, dropout) if has_other else None

    def self_attention(self, stream: Stream) -> Stream:
        stream = self.layers(stream)
        return self.intra(stream, stream)

    def cross_attention(self, stream: Stream, other: Stream) -> Stream:
        return self.cross(stream, other) if self.cross else stream

"""AV-HuBERT (Shi et al., 2022): one Transformer over concatenated streams."""

import torch
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE
from espnet_avsr.nn.encoders.fusion import Fusion
from espnet_avsr.nn.layers import StreamLayer
from espnet_avsr.nn.stream import FeatureSizes, Stream

STEPS_PER_FRAME = ENCODER_RATE // FRAME_RATE


class AvHubert(Fusion):
    """It works at 25 steps a second, with convolutional positions. A linear layer splits each step in two for CTC."""

    def __init__(
        self,
        input_size: FeatureSizes,
        output_size: int = 768,
        attention_heads: int = 12,
        linear_units: int = 3072,
        num_blocks: int = 12,
        position_kernel: int = 127,
        dropout_rate: float = 0.1,
    ) -> None:
        super().__init__()
        input_sizes = input_size.of_streams
        if position_kernel % 2 == 0:
            raise ValueError("position_kernel must be odd")
        self.size = size = output_size
        self.depth = num_blocks
        self.embed = nn.ModuleDict({name: nn.Linear(STEPS_PER_FRAME * n, size) for name, n in input_sizes.items()})
        joined = len(input_sizes) * size
        self.join = nn.Sequential(nn.LayerNorm(joined), nn.Linear(joined, size), nn.Dropout(dropout_rate))
        self.position = nn.Conv1d(size, size, position_kernel, groups=16)
        shape = (size, attention_heads, linear_units, dropout_rate, False, False)
        self.layers = nn.ModuleList(StreamLayer(*shape) for _ in range(num_blocks))
        self.split = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, STEPS_PER_FRAME * size))

    def layer_outputs(self, streams: dict[str, Stream], steps: int, intermediate: bool) -> list[Tensor]:
        parts, frames = [], (steps + STEPS_PER_FRAME - 1) // STEPS_PER_FRAME
        for name, linear in self.embed.items():
            fine = streams[name].resampled(ENCODER_RATE, frames * STEPS_PER_FRAME)
            stacked = fine.zeroed().unflatten(1, (-1, STEPS_PER_FRAME)).flatten(2)
            parts.append(Stream(linear(stacked), fine.mask[:, ::STEPS_PER_FRAME], FRAME_RATE))
        values = self.join(torch.cat([part.zeroed() for part in parts], 2))
        stream = Stream(values, parts[0].mask | parts[-1].mask, FRAME_RATE)
        position = self.position(stream.mirrored(self.position.kernel_size[0] // 2).transpose(1, 2)).transpose(1, 2)
        levels = [stream.with_values(values + nn.functional.gelu(position))]
        for layer in self.layers:
            levels.append(layer(levels[-1]))
        outputs = [
            level.with_values(self.split(level.values)).zeroed() for level in levels[1 if intermediate else -1 :]
        ]
        return [output.unflatten(2, (STEPS_PER_FRAME, -1)).flatten(1, 2)[:, :steps] for output in outputs]

"""AV-HuBERT (Shi et al., 2022): one Transformer over concatenated streams, and its masked cluster prediction."""

from typing import Any

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLE_RATE
from espnet_avsr.models.hybrid import HybridModel
from espnet_avsr.nn.encoders.fusion import Fusion
from espnet_avsr.nn.layers import StreamLayer
from espnet_avsr.nn.stream import Stream

STEPS_PER_FRAME = ENCODER_RATE // FRAME_RATE


class AvHubert(Fusion):
    """It works at 25 steps a second, with convolutional positions. A linear layer splits each step in two for CTC."""

    def __init__(
        self,
        input_sizes: dict[str, int],
        output_size: int = 768,
        attention_heads: int = 12,
        linear_units: int = 3072,
        num_blocks: int = 12,
        position_kernel: int = 127,
        dropout_rate: float = 0.1,
    ) -> None:
        super().__init__()
        if position_kernel % 2 == 0:
            raise ValueError("position_kernel must be odd")
        size, self.size, self.depth = output_size, output_size, num_blocks
        self.embed = nn.ModuleDict({name: nn.Linear(STEPS_PER_FRAME * n, size) for name, n in input_sizes.items()})
        joined = len(input_sizes) * size
        self.join = nn.Sequential(nn.LayerNorm(joined), nn.Linear(joined, size), nn.Dropout(dropout_rate))
        self.position = nn.Conv1d(size, size, position_kernel, groups=16)
        shape = (size, attention_heads, linear_units, dropout_rate, False, False)
        self.layers = nn.ModuleList(StreamLayer(*shape) for _ in range(num_blocks))
        self.split = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, STEPS_PER_FRAME * size))

    def layer_outputs(self, streams: dict[str, Stream], steps: int, every: bool) -> list[Tensor]:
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
        outputs = [level.with_values(self.split(level.values)).zeroed() for level in levels[1 if every else -1 :]]
        return [output.unflatten(2, (STEPS_PER_FRAME, -1)).flatten(1, 2)[:, :steps] for output in outputs]


class MaskedPrediction(AbsESPnetModel):
    """Pretrains a model's frontend and encoder: its `text` is a cluster for each video frame.

    Spans of sound are silenced, and spans of picture are replaced by other frames of the same clip, each on its own.
    The loss is the cross-entropy of the clusters where either is masked.
    """

    def __init__(self, model: HybridModel, clusters: int, audio_mask: float, video_mask: float) -> None:
        super().__init__()
        self.model, self._masks = model, (audio_mask, video_mask)
        self.head = nn.Linear(model.encoder.output_size(), clusters)

    def forward(self, text: Tensor, text_lengths: Tensor, utt_id: Any = None, **clips: Tensor) -> Any:
        speech, video = clips["speech"], clips["video"]
        frames = max(text.shape[1], video.shape[1], -(-speech.shape[1] * FRAME_RATE // SAMPLE_RATE))
        unheard, unseen = (_spans(text, frames, share, span) for share, span in zip(self._masks, (10, 5), strict=True))
        clips["speech"] = speech * ~unheard.repeat_interleave(SAMPLE_RATE // FRAME_RATE, 1)[:, : speech.shape[1]]
        rows, own = torch.arange(len(video))[:, None], torch.arange(video.shape[1], device=video.device)
        lengths = clips["video_lengths"].clamp(min=1)[:, None]
        moved = (own + (torch.rand_like(lengths, dtype=torch.float32) * lengths).long()) % lengths
        clips["video"] = video[rows, torch.where(unseen[:, : video.shape[1]], moved, own)]
        logits = self.head(self.model.encode(**clips)[0][:, ::STEPS_PER_FRAME][:, : text.shape[1]])
        text = text[:, : logits.shape[1]]
        asked = (unheard | unseen)[:, : logits.shape[1]] & (text >= 0)
        loss = nn.functional.cross_entropy(logits[asked], text[asked], reduction="sum") / asked.sum().clamp(min=1)
        accuracy = (logits.argmax(2) == text)[asked].sum() / asked.sum().clamp(min=1)
        return force_gatherable((loss, {"loss": loss.detach(), "acc": accuracy}, len(text)), loss.device)

    def collect_feats(self, **batch: Any) -> dict[str, Tensor]:
        return self.model.collect_feats(**batch)


def _spans(like: Tensor, frames: int, share: float, span: int) -> Tensor:
    """(B, frames): spans that would cover `share` of the frames if none overlapped."""
    starts = torch.rand(len(like), 1, frames + span - 1, device=like.device) < share / span
    return nn.functional.max_pool1d(starts.float(), span, 1)[:, 0] > 0

"""Whisper-Flamingo (Rouditchenko et al., 2024), the lip adapter's baseline: the decoder attends to the lips."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE
from espnet_avsr.nn.frontends.audio_visual import AudioVisualFrontend
from espnet_avsr.nn.frontends.temporal_convolutions import TemporalConvolutions
from espnet_avsr.nn.lip_network import NetworkWithLips, silence_for_missing_sound
from espnet_avsr.nn.stream import Stream
from espnet_avsr.nn.whisper import WhisperNetwork


class FlamingoNetwork(NetworkWithLips):
    """Each layer of the frozen decoder starts with gated cross-attention to the lips and a gated feed-forward layer.

    The paper's lip reader is a Transformer, whose features say where in time they are. Ours may be convolutions, so
    the features get the positions of Whisper's encoder, and the same `blocks` of context as in the lip adapter.
    `gate_start` is the first value of each gate. The paper's is zero, which learns slowly in a short training.
    """

    base: WhisperNetwork
    measures = ("loss", "acc")

    def __init__(
        self,
        base: WhisperNetwork,
        frontend: AudioVisualFrontend,
        size: int = 192,
        blocks: int = 2,
        dropout_rate: float = 0.1,
        gate_start: float = 0.1,
        audio_dropout: float = 0.05,
    ) -> None:
        super().__init__(base, frontend)
        self.audio_dropout = audio_dropout
        config, decoder = base.tower.net.config, base.tower.net.model.decoder
        self.project = nn.Linear(self.video.size, size)
        self.context = TemporalConvolutions(size, blocks, dropout_rate)
        self.widen = nn.Linear(size, config.d_model)
        self.blocks = nn.ModuleList(
            _GatedBlock(config.d_model, config.decoder_attention_heads, gate_start) for _ in decoder.layers
        )
        self.seen_lips: Stream | None = None  # what the decoder attends to; `encode_with_lips` sets it
        for layer, block in zip(decoder.layers, self.blocks, strict=True):
            layer.register_forward_pre_hook(partial(self._attend_to_lips, block))

    def encode_with_lips(
        self, speech: Tensor, speech_lengths: Tensor, video: Tensor, video_lengths: Tensor, face: Tensor
    ) -> tuple[Tensor, Tensor]:
        self.seen_lips = self._lip_memory(video, face)
        with torch.no_grad():
            return self.base.encode(**silence_for_missing_sound(speech, speech_lengths, video_lengths))

    def forward(self, text: Tensor, speech: Tensor, utt_id: Sequence[str], **batch: Tensor) -> Any:
        if self.training:
            speech = speech * (torch.rand_like(speech[:, :1]) >= self.audio_dropout)
        with torch.autocast("cpu", enabled=self.cpu_bf16):
            clips = {name: batch[name] for name in ("speech_lengths", "video", "video_lengths", "face")}
            encoded, _ = self.encode_with_lips(speech, **clips)
            return self.base.decoder_loss(encoded, text, batch["speech_lengths"], utt_id)

    def _lip_memory(self, video: Tensor, face: Tensor) -> Stream:
        positions = self.base.tower.net.model.encoder.embed_positions.weight[:: ENCODER_RATE // FRAME_RATE]
        lips = self.read_lips(video[:, : len(positions)], face[:, : len(positions)])
        features = self.widen(self.context(lips.with_values(self.project(lips.values))).values)
        return lips.with_values(features.float() + positions[: features.shape[1]])

    def _attend_to_lips(self, block: nn.Module, _layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        hidden, *others = inputs
        return inputs if self.seen_lips is None else (block(hidden, self.seen_lips), *others)


class _GatedBlock(nn.Module):
    def __init__(self, width: int, heads: int, gate_start: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.gates = nn.Parameter(torch.full((2,), gate_start))

    def forward(self, hidden: Tensor, lips: Stream) -> Tensor:
        """`hidden` has one row for each utterance or, in a beam search, several. With no face it is not changed."""
        tokens = hidden.float().reshape(len(lips.mask), -1, hidden.shape[2])
        has_face = lips.mask.any(1, keepdim=True)
        attention_gate, feed_forward_gate = self.gates.tanh()[:, None, None, None] * has_face[:, :, None]
        ignored = ~lips.mask & has_face  # attention to no frame at all would not be finite
        attended, _ = self.attention(self.norm(tokens), lips.values, lips.values, ignored, need_weights=False)
        tokens = tokens + attention_gate * attended
        tokens = tokens + feed_forward_gate * self.feed_forward(tokens)
        return tokens.reshape_as(hidden).to(hidden.dtype)

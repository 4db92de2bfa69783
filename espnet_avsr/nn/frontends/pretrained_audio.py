"""What the audio branches that are pretrained Transformers share."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from espnet_avsr.io.digest import digest
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.frontends.branch import AudioBranch
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.nn.stream import Stream, is_exporting, length_mask


class PretrainedAudio(AudioBranch):
    """An embedding of the sound, Transformer layers of which the lowest are frozen, and a final norm."""

    tower: PretrainedNetwork
    frozen_layers: int

    @property
    @abstractmethod
    def layers(self) -> nn.ModuleList: ...

    @abstractmethod
    def embed(self, samples: Tensor) -> Tensor:
        """The first layer's input (1, T, size) for one utterance (1, N)."""

    @abstractmethod
    def final_norm(self, values: Tensor) -> Tensor: ...

    def cache_key(self) -> str | None:
        if self.frozen_layers and self.tower.frozen_as_published:
            return digest("audio", self.tower.digest.hex(), self.frozen_layers)
        return None

    def frozen_features(self, stream: Stream) -> Stream:
        values = self.embed(stream.values)
        for layer in self.layers[: self.frozen_layers]:
            values = layer(values, attention_mask=None)
        return Stream(values, stream.mask[:, :1].expand(-1, values.shape[1]), ENCODER_RATE)

    def from_frozen_features(self, cached: Stream) -> Stream:
        values, bias = cached.values, None
        if not is_exporting():
            bias = torch.zeros_like(values[:, None, None, :, 0])
            bias = bias.masked_fill(~cached.mask[:, None, None], torch.finfo(torch.float16).min)
        for layer in self.layers[self.frozen_layers :]:
            values = layer(values, attention_mask=bias)
        return cached.with_values(self.final_norm(values))


def padded_stream(rows: list[Tensor], sound: Stream) -> Stream:
    """The frames (T, size) of each utterance of `sound` as one stream. An utterance with no sound is all masked."""
    values = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    lengths = torch.tensor([len(row) for row in rows], device=values.device)
    return Stream(values, length_mask(lengths, values.shape[1]) & sound.mask[:, :1], ENCODER_RATE)


def utterances(sound: Stream, min_samples: int) -> list[Tensor]:
    """Each utterance (1, N) without its padding, or with only as much as gives it `min_samples`."""
    samples = nn.functional.pad(sound.values, (0, min_samples))
    lengths = sound.mask.sum(1).tolist()
    return [row[None, : max(length, min_samples)] for row, length in zip(samples, lengths, strict=True)]

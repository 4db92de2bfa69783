"""The paper's branches: a wav2vec2-family model such as HuBERT, and a Vision Transformer."""

import json
from typing import Any, Literal

import torch
from torch import Tensor, nn

from espnet_avsr.config.construct import construct
from espnet_avsr.io.digest import digest
from espnet_avsr.io.hub import find_file
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.source import ENCODER_RATE, SAMPLE_RATE
from espnet_avsr.nn.frontends.branch import AudioBranch, VideoBranch
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.nn.stream import Stream, is_exporting, length_mask

UNMASKED: dict[str, Any] = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0, "layerdrop": 0.0}
WAV2VEC2_FAMILY = ("hubert", "wav2vec2", "wavlm", "unispeech", "unispeech-sat")
RECEPTIVE_FIELD = 400
_FRAMES_AT_ONCE = 32


class Wav2Vec2(AudioBranch):
    """The convolutions are always frozen, and with them the lowest `frozen_layers` layers (null: all)."""

    def __init__(self, name: str, frozen_layers: int | None = 6, _key: str = "audio") -> None:
        super().__init__()
        self.tower = PretrainedNetwork.load(name, _key, WAV2VEC2_FAMILY, **UNMASKED)
        net, encoder = self.tower.net, self.tower.net.encoder
        stem = [net.feature_extractor]
        if frozen_layers:
            stem += [net.feature_projection, encoder.pos_conv_embed, encoder.dropout]
            stem += [] if net.config.do_stable_layer_norm else [encoder.layer_norm]  # else it follows the layers
        self.tower.freeze(stem, encoder.layers, frozen_layers)
        if net.config.inputs_to_logits_ratio * ENCODER_RATE != SAMPLE_RATE:
            raise ValueError(f"{name} does not give {ENCODER_RATE} frames a second")
        self.size = net.config.hidden_size

    def features(self, sound: Stream) -> Stream:
        net, lengths = self.tower.net, sound.mask.sum(1)
        if is_exporting():  # one utterance, with no padding
            values = net(sound.values).last_hidden_state
            return Stream(values, sound.mask[:, :1].expand(-1, values.shape[1]), ENCODER_RATE)
        samples = nn.functional.pad(sound.values, (0, RECEPTIVE_FIELD))
        # One utterance at a time: the base models' group norm spans time, and would count the padding.
        convolved = [
            net.feature_extractor(row[None, : max(length, RECEPTIVE_FIELD)])[0].T
            for row, length in zip(samples, lengths.tolist(), strict=True)
        ]
        projected = net.feature_projection(nn.utils.rnn.pad_sequence(convolved, batch_first=True))
        values = projected[0] if isinstance(projected, tuple) else projected
        mask = length_mask(lengths.new_tensor([len(frames) for frames in convolved]), values.shape[1])
        values = net.encoder(values.clone(), attention_mask=mask).last_hidden_state
        return Stream(values, mask & (lengths > 0)[:, None], ENCODER_RATE)


class DualWav2Vec2(AudioBranch):
    """Two towers on the same sound, with their features joined. `first` and `second` hold the keys of one tower."""

    def __init__(self, first: dict[str, Any], second: dict[str, Any]) -> None:
        super().__init__()
        self.first, self.second = (
            construct(Wav2Vec2, conf, f"frontend_conf.{key}", _key=key)
            for key, conf in (("audio.first", first), ("audio.second", second))
        )
        self.size = self.first.size + self.second.size

    def features(self, sound: Stream) -> Stream:
        first, second = self.first.features(sound), self.second.features(sound)
        return first.with_values(torch.cat([first.values, second.values], 2))


class Vit(VideoBranch):
    """A vector for each frame: the class token, or the mean of the patches. `frozen_layers` null freezes all."""

    def __init__(
        self,
        name: str,
        frozen_layers: int | None = None,
        image_size: int = 224,
        pooling: Literal["class", "mean"] = "class",
    ) -> None:
        super().__init__()
        self.tower = PretrainedNetwork.load(name, "video", ["vit"], add_pooling_layer=False)
        net = self.tower.net
        self.tower.freeze([net.embeddings] if frozen_layers else [], net.layers, frozen_layers)
        self.size, self.pixels, self._pooling = net.config.hidden_size, Pixels(image_size), pooling
        self._mean, self._std = _pixel_statistics(name)

    def cache_key(self) -> str | None:
        parts = (self.tower.digest.hex(), self.pixels.size, self._pooling, self._mean, self._std)
        return digest(*parts) if self.tower.wholly_frozen and self.tower.frozen_as_published else None

    def forward(self, lips: Stream) -> Stream:
        if is_exporting():  # a graph cannot leave out the frames without a face
            return lips.with_values(self._vectors(lips.values[0])[None])
        values = torch.zeros(*lips.mask.shape, self.size, device=lips.mask.device)
        frames = lips.values[lips.mask]
        if len(frames):
            values[lips.mask] = torch.cat([self._vectors(some) for some in frames.split(_FRAMES_AT_ONCE)]).float()
        return lips.with_values(values)

    def _vectors(self, frames: Tensor) -> Tensor:
        images = frames / 255
        images = (images - images.new_tensor(self._mean)) / images.new_tensor(self._std)
        tokens = self.tower.net(images.permute(0, 3, 1, 2), interpolate_pos_encoding=True).last_hidden_state
        return tokens[:, 0].clone() if self._pooling == "class" else tokens[:, 1:].mean(1)


def _pixel_statistics(name: str) -> tuple[list[float], list[float]]:
    """The mean and deviation that the model was trained with; ViT's own where it names none."""
    file = find_file(name, "preprocessor_config.json")
    settings = json.loads(file.read_bytes()) if file else {}
    return settings.get("image_mean", [0.5] * 3), settings.get("image_std", [0.5] * 3)

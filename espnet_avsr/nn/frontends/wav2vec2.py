"""Audio branches of the wav2vec2 family, such as HuBERT and XLS-R."""

from typing import Any

import torch
from torch import Tensor, nn

from espnet_avsr.config.construct import construct
from espnet_avsr.media.source import ENCODER_RATE, SAMPLE_RATE
from espnet_avsr.nn.frontends.branch import AudioBranch
from espnet_avsr.nn.frontends.pretrained_audio import PretrainedAudio, padded_stream, utterances
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.nn.stream import Stream, is_exporting, random_spans

UNMASKED: dict[str, Any] = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0, "layerdrop": 0.0}
WAV2VEC2_FAMILY = ("hubert", "wav2vec2", "wavlm", "unispeech", "unispeech-sat")
RECEPTIVE_FIELD = 400  # samples
_MASKED_FRAMES = 10  # the length of a masked span
_MASKED_CHANNELS = 64


class Wav2Vec2(PretrainedAudio):
    """The convolutions are always frozen, and so are the lowest `frozen_layers` layers; None freezes all.

    `mask_time_prob` and `mask_feature_prob` are the masking of wav2vec2's own fine-tuning, with the meaning that they
    have in transformers: the share of frames and of channels that would be masked if no spans overlapped.
    """

    def __init__(
        self,
        name: str,
        frozen_layers: int | None = 6,
        mask_time_prob: float = 0.0,
        mask_feature_prob: float = 0.0,
        _key: str = "audio",
    ) -> None:
        super().__init__()
        if not (0 <= mask_time_prob <= 1 and 0 <= mask_feature_prob <= 1):
            raise ValueError("mask_time_prob and mask_feature_prob must be between 0 and 1")
        self._mask_time_prob = mask_time_prob
        self._mask_feature_prob = mask_feature_prob
        # transformers loads the vector that stands for a masked frame only if mask_time_prob is set.
        self.tower = PretrainedNetwork.load(
            name, _key, WAV2VEC2_FAMILY, **UNMASKED | {"mask_time_prob": mask_time_prob}
        )
        net, encoder = self.tower.net, self.tower.net.encoder
        if net.config.inputs_to_logits_ratio * ENCODER_RATE != SAMPLE_RATE:
            raise ValueError(f"{name} does not give {ENCODER_RATE} frames a second")
        stem = [net.feature_extractor]
        if frozen_layers:
            stem += [net.feature_projection, encoder.pos_conv_embed, encoder.dropout]
            if not net.config.do_stable_layer_norm:  # otherwise this norm follows the layers
                stem.append(encoder.layer_norm)
        self.tower.freeze(stem, encoder.layers, frozen_layers)
        self.frozen_layers = len(encoder.layers) if frozen_layers is None else frozen_layers
        self.size = net.config.hidden_size

    @property
    def layers(self) -> nn.ModuleList:
        return self.tower.net.encoder.layers

    def features(self, sound: Stream) -> Stream:
        net = self.tower.net
        if is_exporting():
            values = net(sound.values).last_hidden_state
            return Stream(values, sound.mask[:, :1].expand(-1, values.shape[1]), ENCODER_RATE)
        # One utterance at a time: the base models' group norm spans time, and would count the padding.
        frames = padded_stream([net.feature_extractor(each)[0].T for each in utterances(sound, RECEPTIVE_FIELD)], sound)
        values = self._projected(frames.values)
        values = self._masked(values) if self.training else values.clone()  # the encoder changes its input
        visible = frames.mask | ~frames.mask[:, :1]  # attention over no frames would be NaN
        return frames.with_values(net.encoder(values, attention_mask=visible).last_hidden_state)

    def cache_key(self) -> str | None:
        # Masking changes the frozen layers' input, and WavLM's layers pass a position bias on to each other.
        if self._mask_time_prob or self._mask_feature_prob or self.tower.net.config.model_type == "wavlm":
            return None
        return super().cache_key()

    def embed(self, samples: Tensor) -> Tensor:
        net = self.tower.net
        samples = nn.functional.pad(samples, (0, max(0, RECEPTIVE_FIELD - samples.shape[1])))
        values = self._projected(net.feature_extractor(samples).transpose(1, 2))
        values = values + net.encoder.pos_conv_embed(values)
        return values if net.config.do_stable_layer_norm else net.encoder.layer_norm(values)

    def final_norm(self, values: Tensor) -> Tensor:
        net = self.tower.net
        return net.encoder.layer_norm(values) if net.config.do_stable_layer_norm else values

    def _projected(self, convolved: Tensor) -> Tensor:
        projected = self.tower.net.feature_projection(convolved)
        return projected[0] if isinstance(projected, tuple) else projected  # the models differ in this

    def _masked(self, values: Tensor) -> Tensor:
        batch, frames, channels = values.shape
        if self._mask_time_prob:
            masked = random_spans(batch, frames, self._mask_time_prob, _MASKED_FRAMES, values.device)
            values = torch.where(masked[:, :, None], self.tower.net.masked_spec_embed.to(values.dtype), values)
        if self._mask_feature_prob:
            span = min(_MASKED_CHANNELS, channels // 4)  # one span must not blank the whole of a narrow network
            masked = random_spans(batch, channels, self._mask_feature_prob, span, values.device)
            values = values * ~masked[:, None]
        return values.clone()


class DualWav2Vec2(AudioBranch):
    """Two networks on the same sound, with their features joined. `first` and `second` hold the keys of `Wav2Vec2`."""

    def __init__(self, first: dict[str, Any], second: dict[str, Any]) -> None:
        super().__init__()
        self.first = construct(Wav2Vec2, first, "frontend_conf.audio.first", _key="audio.first")
        self.second = construct(Wav2Vec2, second, "frontend_conf.audio.second", _key="audio.second")
        self.size = self.first.size + self.second.size

    def features(self, sound: Stream) -> Stream:
        first, second = self.first.features(sound), self.second.features(sound)
        return first.with_values(torch.cat([first.values, second.values], 2))

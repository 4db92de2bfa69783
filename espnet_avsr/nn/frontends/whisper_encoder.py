"""Whisper's encoder as an audio branch. Unlike HuBERT, it was pretrained on Kazakh too."""

import torch
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.nn.frontends.pretrained_audio import PretrainedAudio, padded_stream, utterances
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.nn.stream import Stream, is_exporting

_FFT_SAMPLES = 400
_HOP_SAMPLES = 160
_WINDOW_SAMPLES = 30 * SAMPLE_RATE  # Whisper has no position codes beyond it
_SPEECH_RMS = 0.1  # a usual level of recorded speech; the frontend gives sound of unit variance
_DYNAMIC_RANGE = 8.0  # of Whisper's log-mel, in powers of ten


class WhisperEncoder(PretrainedAudio):
    """The convolutions are always frozen, and so are the lowest `frozen_layers` layers; None freezes all.

    It encodes an utterance as it is, and not padded to 30 s, which makes it many times faster on short ones.
    """

    def __init__(self, name: str, frozen_layers: int | None = None) -> None:
        from transformers.models.whisper import modeling_whisper

        super().__init__()
        encoder_keys = {r"^(model\.)?encoder\.": ""}
        kind = modeling_whisper.WhisperEncoder
        self.tower = PretrainedNetwork.load(name, "audio", ["whisper"], kind, key_mapping=encoder_keys)
        net = self.tower.net
        self.tower.freeze([net.conv1, net.conv2, net.embed_positions], net.layers, frozen_layers)
        self.frozen_layers = len(net.layers) if frozen_layers is None else frozen_layers
        self.size = net.config.d_model
        mel = {"n_mels": net.config.num_mel_bins, "norm": "slaney", "mel_scale": "slaney"}
        self.mel = MelSpectrogram(SAMPLE_RATE, _FFT_SAMPLES, hop_length=_HOP_SAMPLES, **mel)

    @property
    def layers(self) -> nn.ModuleList:
        return self.tower.net.layers

    def features(self, sound: Stream) -> Stream:
        if is_exporting():
            return self.from_frozen_features(self.frozen_features(sound))
        alone = [Stream(each, torch.ones_like(each, dtype=torch.bool), SAMPLE_RATE) for each in utterances(sound, 1)]
        return self.from_frozen_features(padded_stream([self.frozen_features(each).values[0] for each in alone], sound))

    def embed(self, samples: Tensor) -> Tensor:
        if is_exporting():
            return self._embed_window(samples)
        return torch.cat([self._embed_window(window) for window in samples.split(_WINDOW_SAMPLES, 1)], 1)

    def final_norm(self, values: Tensor) -> Tensor:
        return self.tower.net.layer_norm(values)

    def _embed_window(self, samples: Tensor) -> Tensor:
        net = self.tower.net
        with torch.autocast(samples.device.type, enabled=False):
            # Whisper's own padding is silence too. The frames that lie in it are dropped.
            padded = nn.functional.pad(samples * _SPEECH_RMS, (0, _FFT_SAMPLES))
            mel = self.mel(padded)[:, :, : (samples.shape[1] + _HOP_SAMPLES - 1) // _HOP_SAMPLES]
            log_mel = mel.clamp(min=1e-10).log10()
            log_mel = (torch.maximum(log_mel, log_mel.amax() - _DYNAMIC_RANGE) + 4) / 4
        values = nn.functional.gelu(net.conv2(nn.functional.gelu(net.conv1(log_mel)))).transpose(1, 2)
        return values + net.embed_positions.weight[: values.shape[1]]

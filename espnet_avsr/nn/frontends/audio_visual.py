"""The `audio_visual` frontend: an audio branch, a video branch, or both."""

from collections.abc import Callable
from typing import Any

import torch
from espnet2.asr.frontend.abs_frontend import AbsFrontend
from espnet2.asr.specaug.abs_specaug import AbsSpecAug

from espnet_avsr.config.construct import choose, construct
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.nn.frontends.auto_avsr import AutoAvsr
from espnet_avsr.nn.frontends.branch import AudioBranch, VideoBranch
from espnet_avsr.nn.frontends.resnet import ResNetLipReader
from espnet_avsr.nn.frontends.small_branches import ConvLipReader, LogMel
from espnet_avsr.nn.frontends.vit import Vit
from espnet_avsr.nn.frontends.wav2vec2 import DualWav2Vec2, Wav2Vec2
from espnet_avsr.nn.frontends.whisper_encoder import WhisperEncoder
from espnet_avsr.nn.stream import FeatureSizes, Stream

SOUND_FLOOR = 1e-6  # of the samples' standard deviation, so that silence stays silent when they are standardised
BRANCHES: dict[str, dict[str, type]] = {
    "audio": {"wav2vec2": Wav2Vec2, "dual_wav2vec2": DualWav2Vec2, "whisper": WhisperEncoder, "log_mel": LogMel},
    "video": {"vit": Vit, "conv": ConvLipReader, "resnet": ResNetLipReader, "auto_avsr": AutoAvsr},
}


def build_branch(stream: str, conf: dict[str, Any] | None) -> Any:
    if conf is None:
        return None
    settings, where = dict(conf), f"frontend_conf.{stream}"
    return construct(choose(BRANCHES[stream], settings.pop("type", None), f"{where}.type"), settings, where)


class AudioVisualFrontend(AbsFrontend):
    cpu_bf16 = False  # set for training: ESPnet's `use_amp` works on a GPU only

    def __init__(self, audio: dict[str, Any] | None = None, video: dict[str, Any] | None = None) -> None:
        super().__init__()
        if audio is None and video is None:
            raise ValueError("it needs an audio branch, a video branch or both")
        self.audio: AudioBranch | None = build_branch("audio", audio)
        self.video: VideoBranch | None = build_branch("video", video)

    def output_size(self) -> FeatureSizes:
        return FeatureSizes.of({name: branch.size for name, branch in self.named_children()})

    def forward(self, sound: Stream, lips: Stream, specaug: AbsSpecAug | None = None) -> dict[str, Stream]:
        """The features of each branch. Either input may hold cached features (B, T, size) in its place."""
        streams = {}
        if self.audio is not None:
            streams["audio"] = self.encode_audio(sound, specaug)
        if self.video is not None:
            if lips.values.ndim == 2:  # no clip of the batch has a picture
                size, channels = self.video.pixels.size, 1 if self.video.pixels.grey else 3
                lips = lips.with_values(lips.values.new_zeros(*lips.mask.shape, size, size, channels))
            cached = lips.values.dtype != torch.uint8
            streams["video"] = lips.with_values(lips.values.float()) if cached else self._run(self.video, lips)
        return streams

    def encode_audio(self, sound: Stream, specaug: AbsSpecAug | None = None) -> Stream:
        assert self.audio is not None
        if sound.values.ndim == 3:
            cached = Stream(sound.values.float(), sound.mask, ENCODER_RATE)
            features = self._run(self.audio.from_frozen_features, cached)
        else:
            features = self._run(self.audio.features, sound.standardised(SOUND_FLOOR))
        if specaug is not None:
            features = features.with_values(specaug(features.values, features.mask.sum(1))[0])
        return self._run(self.audio, features)

    def _run(self, step: Callable[[Stream], Stream], stream: Stream) -> Stream:
        with torch.autocast("cpu", enabled=self.cpu_bf16):
            stream = step(stream)
        return stream.with_values(stream.values.float())

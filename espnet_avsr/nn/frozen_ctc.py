"""One or two wav2vec2 encoders under a CTC head, as the base of a lip adapter."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import ctc_loss

from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.nn.frontends.branch import AudioBranch
from espnet_avsr.nn.frontends.wav2vec2 import WAV2VEC2_FAMILY
from espnet_avsr.nn.lip_network import SAMPLES_PER_FRAME, AdaptableNetwork, LipAdapterNetwork
from espnet_avsr.nn.stream import Stream, length_mask
from espnet_avsr.nn.torchscript import EncodersWithHead
from espnet_avsr.nn.waveform_ctc import VARIANCE_FLOOR, WaveformCtc, WithFeatureExtractor
from espnet_avsr.text.tokens import BLANK


@dataclass(frozen=True)
class Wav2Vec2Ctc:
    """The parts of a trained model of this shape, wherever it came from."""

    encoders: Sequence[Any]  # models of transformers, whose outputs are joined
    head: nn.Linear
    tokens: Sequence[str]  # with BLANK among them
    input_floor: float | None  # as in `Stream.standardised`; None for a model that takes the samples as they are

    @classmethod
    def of_waveform_ctc(cls, network: WaveformCtc) -> Self | None:
        """None if the network has another shape."""
        tokens = [BLANK if number == network.blank else token for number, token in enumerate(network.tokens)]
        if isinstance(network.net, EncodersWithHead):
            return cls(list(network.net.encoders), network.net.head, tokens, None)
        if (
            not isinstance(network.net, WithFeatureExtractor)
            or network.net.net.config.model_type not in WAV2VEC2_FAMILY
        ):
            return None
        input_floor = VARIANCE_FLOOR**0.5 if network.net.extractor.do_normalize else None
        return cls([network.net.net.base_model], network.net.net.lm_head, tokens, input_floor)


class FrozenCtc(AdaptableNetwork):
    """It keeps the base's own tokens and input scaling, so its output is the base's."""

    def __init__(self, branch: AudioBranch, token_list: Sequence[str], input_floor: float | None) -> None:
        super().__init__()
        self.branch = branch
        self.output = nn.Identity()  # where the adapter corrects the head's input
        self.head = nn.Linear(branch.size, len(token_list))
        self.token_list = token_list
        self.input_floor = input_floor

    def parts(self) -> Wav2Vec2Ctc:
        encoders = [pretrained.net for pretrained in self.pretrained_networks().values()]
        return Wav2Vec2Ctc(encoders, self.head, self.token_list, self.input_floor)

    def freeze(self) -> None:
        for pretrained in self.pretrained_networks().values():
            pretrained.freeze([], pretrained.net.encoder.layers, None)
        self.requires_grad_(False)

    def adapter_sites(self) -> list[tuple[nn.Module, int]]:
        layers = [(layer, net.config.hidden_size) for net in self.parts().encoders for layer in net.encoder.layers]
        return [*layers, (self.output, self.branch.size)]

    def adapter_loss(self, encoded: Tensor, target: Tensor, lengths: Tensor) -> Tensor:
        """The CTC loss for each of the tokens that the base finds in the clean sound.

        A squared error would not do. A CTC model emits each token on a single frame, and the lips do not show which
        frame that is. The output with the least squared error is then a blank on every frame.
        """
        blank = self.token_list.index(BLANK)
        transcripts = []
        for best_path, length in zip(self.ctc_log_probs(target).argmax(2), lengths.tolist(), strict=True):
            tokens = best_path[:length].unique_consecutive()
            transcripts.append(tokens[tokens != blank])
        token_counts = lengths.new_tensor([len(tokens) for tokens in transcripts])
        log_probs = self.ctc_log_probs(encoded).transpose(0, 1)
        loss = ctc_loss(log_probs, torch.cat(transcripts), lengths, token_counts, blank, reduction="sum")
        return loss / token_counts.sum().clamp(min=1)

    def encode(self, speech: Tensor, speech_lengths: Tensor, **_: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encode_stream(Stream(speech, length_mask(speech_lengths, speech.shape[1]), SAMPLE_RATE))
        return encoded.values, encoded.mask.sum(1)

    def encode_stream(self, sound: Stream) -> Stream:
        features = self.branch.features(sound if self.input_floor is None else sound.standardised(self.input_floor))
        return features.with_values(self.output(features.values))

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        return self.head(encoded).float().log_softmax(2)

    def forward(self, **batch: Any) -> Any:
        raise NotImplementedError("a base is not trained")


class LipCtcGraph(nn.Module):
    """The CTC path of a lip adapter on a `FrozenCtc`, for export. Its inputs are those of docs/export.md."""

    def __init__(self, network: LipAdapterNetwork) -> None:
        super().__init__()
        self.network: Any = network

    def forward(self, speech: Tensor | None = None, video: Tensor | None = None, face: Tensor | None = None) -> Tensor:
        network = self.network
        if speech is None:
            assert face is not None
            speech = torch.zeros(1, face.shape[1] * SAMPLES_PER_FRAME)
        sound = Stream(speech, torch.ones_like(speech, dtype=torch.bool), SAMPLE_RATE)
        with_lips = nullcontext()
        if video is not None and face is not None:
            lips = network.video(Stream(video, face, FRAME_RATE))
            opening = network.gate(sound.hiding((speech == 0).all(1, keepdim=True)), lips)
            with_lips = network.adapter.attached(network.adapted_layers, lips, opening)
        with with_lips:
            return network.ctc_log_probs(network.base.encode_stream(sound).values)

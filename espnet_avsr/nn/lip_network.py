"""A frozen recogniser with a lip reader beside it, and the lip adapter's way of joining the two."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from espnet_avsr.config.construct import construct
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.nn.frontends.audio_visual import AudioVisualFrontend
from espnet_avsr.nn.frontends.branch import VideoBranch
from espnet_avsr.nn.lip_adapter import LipAdapter
from espnet_avsr.nn.lip_gate import LipGate
from espnet_avsr.nn.network import Network
from espnet_avsr.nn.stream import Stream, length_mask

SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
# Below this SNR the sound cannot show that lips are wrong, so the adapter would learn to distrust the right lips too.
_MIN_SNR_FOR_WRONG_LIPS_DB = -4.0


class AdaptableNetwork(Network):
    """What the lips need of the recogniser that they are added to, which is called the base."""

    @abstractmethod
    def adapter_sites(self) -> list[tuple[nn.Module, int]]:
        """The modules of the encoder whose input the adapter corrects, each with the size of that input."""

    @abstractmethod
    def freeze(self) -> None:
        """Keep every weight as it is, and out of checkpoints where it can be loaded by name."""

    @abstractmethod
    def adapter_loss(self, encoded: Tensor, target: Tensor, lengths: Tensor) -> Tensor:
        """How far the corrected encoder's output (B, T, D) is from `target`, its output for the clean sound."""


class NetworkWithLips(Network):
    """The base never changes, and always runs in eval mode."""

    cpu_bf16 = False
    lip_reader_lr_scale = 1.0  # the lip reader's learning rate over that of the new layers

    def __init__(self, base: AdaptableNetwork, frontend: AudioVisualFrontend) -> None:
        super().__init__()
        base.freeze()
        self.base = base.eval()
        self.frontend = frontend
        self.token_list = base.token_list

    def encode(self, **clips: Tensor) -> tuple[Tensor, Tensor]:
        return self.encode_with_lips(**clips) or self.base.encode(**clips)

    @abstractmethod
    def encode_with_lips(
        self, speech: Tensor, speech_lengths: Tensor, video: Tensor, video_lengths: Tensor, face: Tensor
    ) -> tuple[Tensor, Tensor] | None:
        """As `encode`. It may be None where the lips would change nothing, which leaves the work to the base."""

    @property
    def video(self) -> VideoBranch:
        assert self.frontend.video
        return self.frontend.video

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.base.eval()
        return self

    def use_cpu_bf16(self) -> None:
        self.cpu_bf16 = self.frontend.cpu_bf16 = True

    def read_lips(self, video: Tensor, face: Tensor) -> Stream:
        """The lip reader's features."""
        lips = Stream(video, face, FRAME_RATE)
        return self.frontend(lips, lips)["video"]  # it has no audio branch to take the first argument


class LipAdapterNetwork(NetworkWithLips):
    """The adapter learns to give, from noisy sound and the lips, what the base gives for the clean sound.

    That needs no transcript and no decoder, and does not teach the base the training set's vocabulary.

    audio_dropout: the share of training utterances whose sound is replaced by silence.
    wrong_lips: the share of training utterances in moderate noise that get another utterance's lips.
    lip_reader_lr_scale: the lip reader's learning rate over the adapter's.
    adapter, gate: the arguments of `LipAdapter` and of `LipGate`.
    """

    measures = ("loss", "loss_adapter", "loss_gate")

    def __init__(
        self,
        base: AdaptableNetwork,
        frontend: AudioVisualFrontend,
        audio_dropout: float = 0.05,
        wrong_lips: float = 0.25,
        lip_reader_lr_scale: float = 0.3,
        adapter: Mapping[str, Any] | None = None,
        gate: Mapping[str, Any] | None = None,
    ) -> None:
        if not all(0 <= share <= 1 for share in (audio_dropout, wrong_lips, lip_reader_lr_scale)):
            raise ValueError("audio_dropout, wrong_lips and lip_reader_lr_scale must be between 0 and 1")
        super().__init__(base, frontend)
        self.audio_dropout = audio_dropout
        self.wrong_lips = wrong_lips
        self.lip_reader_lr_scale = lip_reader_lr_scale
        self.adapted_layers = [layer for layer, _ in base.adapter_sites()]
        widths = [width for _, width in base.adapter_sites()]
        self.adapter = construct(LipAdapter, adapter, "model_conf.adapter", lip_size=self.video.size, widths=widths)
        self.gate = construct(LipGate, gate, "model_conf.gate", lip_size=self.video.size)

    def encode_with_lips(
        self, speech: Tensor, speech_lengths: Tensor, video: Tensor, video_lengths: Tensor, face: Tensor
    ) -> tuple[Tensor, Tensor] | None:
        """None if there is no face, or the gate is shut throughout."""
        if not face.any():
            return None
        lips = self.read_lips(video, face)
        with torch.autocast(speech.device.type, enabled=False):
            opening = self.gate(_samples(speech, speech_lengths), lips)
        if not opening.any():
            return None
        with self.adapter.attached(self.adapted_layers, lips, opening):
            return self.base.encode(**silence_for_missing_sound(speech, speech_lengths, video_lengths))

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        return self.base.ctc_log_probs(encoded)

    def forward(
        self,
        speech: Tensor,
        speech_lengths: Tensor,
        clean_speech: Tensor,
        other_voice: Tensor,
        video: Tensor,
        face: Tensor,
        **_: Any,
    ) -> Any:
        """`speech` has noise. `clean_speech` and `other_voice` have the same shape; `LipDataset` describes them."""
        lips, still_lips = self._read_moving_and_still_lips(video, face)
        clean, noisy, other = (_samples(samples, speech_lengths) for samples in (clean_speech, speech, other_voice))
        with torch.autocast(speech.device.type, enabled=False):
            gate_loss = self.gate.loss(clean, noisy, other, _detached(lips), _detached(still_lips))
        if self.training:
            speech = speech * (torch.rand_like(speech[:, :1]) >= self.audio_dropout)
            lips = with_some_wrong_lips(lips, clean_speech, speech, self.wrong_lips)
        with torch.autocast("cpu", enabled=self.cpu_bf16):
            with torch.no_grad():
                target, lengths = self.base.encode(speech=clean_speech, speech_lengths=speech_lengths)
            # The gate is held open, so that the adapter learns from every utterance.
            with self.adapter.attached(self.adapted_layers, lips, lips.mask.float()):
                encoded = self.base.encode(speech=speech, speech_lengths=speech_lengths)[0]
        if lengths.sum() > 1:
            adapter_loss = self.base.adapter_loss(encoded.float(), target.float(), lengths)
        else:  # no utterance of the batch has sound
            adapter_loss = 0 * encoded.sum()
        losses = {"loss": adapter_loss + gate_loss, "loss_adapter": adapter_loss, "loss_gate": gate_loss}
        stats = {name: loss.detach()[None] for name, loss in losses.items()}
        return losses["loss"][None], stats, speech_lengths.new_tensor([len(speech)])

    def _read_moving_and_still_lips(self, video: Tensor, face: Tensor) -> tuple[Stream, Stream]:
        """The batch's lip features, and those of a clip that repeats one frame of the first utterance."""
        frame = int(torch.randint(face.shape[1], ()))
        video, face = (torch.cat([each, each[:1, [frame]].expand_as(each[:1])]) for each in (video, face))
        features = self.read_lips(video, face).values
        return Stream(features[:-1], face[:-1], FRAME_RATE), Stream(features[-1:], face[-1:], FRAME_RATE)


def with_some_wrong_lips(lips: Stream, clean: Tensor, noisy: Tensor, share: float) -> Stream:
    """Of the utterances whose samples (B, N) can still be understood, `share` get the lips of the one before them."""
    snr = 10 * (clean.square().sum(1) / (noisy - clean).square().sum(1)).log10()
    is_wrong = noisy.any(1) & (snr >= _MIN_SNR_FOR_WRONG_LIPS_DB) & (torch.rand_like(snr) < share)
    rows = torch.arange(len(snr), device=snr.device)
    rows = torch.where(is_wrong, rows.roll(1), rows)
    return Stream(lips.values[rows], lips.mask[rows], lips.rate)


def silence_for_missing_sound(speech: Tensor, speech_lengths: Tensor, video_lengths: Tensor) -> dict[str, Tensor]:
    """The base's input. An utterance with no sound gets silence that lasts as long as its video."""
    lengths = torch.where(speech_lengths > 0, speech_lengths, video_lengths * SAMPLES_PER_FRAME)
    padding = max(0, int(lengths.max()) - speech.shape[1])
    return {"speech": nn.functional.pad(speech, (0, padding)), "speech_lengths": lengths}


def _samples(speech: Tensor, lengths: Tensor) -> Stream:
    return Stream(speech, length_mask(lengths, speech.shape[1]), SAMPLE_RATE)


def _detached(stream: Stream) -> Stream:
    return stream.with_values(stream.values.detach())

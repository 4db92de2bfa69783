"""The gate that decides, frame by frame, whether a recogniser should use the lips.

It opens only where the sound is noisy and the lips belong to it. Each of the two questions has a loss of its own, so
the gate does not depend on the recogniser, and the recognition loss cannot teach it to trust the lips everywhere.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, binary_cross_entropy_with_logits, cross_entropy

from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.nn.frontends.audio_visual import SOUND_FLOOR
from espnet_avsr.nn.frontends.small_branches import LogMel
from espnet_avsr.nn.stream import Stream

_CONTEXT_FRAMES = 2 * FRAME_RATE  # on each side of a frame; the gate averages its evidence over them
_RAMP_LOGITS = 1.0  # from shut to open
_MIN_SHIFT_FRAMES = 5  # lips that are off by less than this are not used as examples of wrong lips
_MAX_SHIFT_FRAMES = 25
_WRONG_UTTERANCES = 3  # of a batch, whose lips are paired with each sound
_NOISE_LOSS_WEIGHT = 2.0
_OTHER_VOICE_WEIGHT = 0.2
_CONTRASTIVE_LOSS_WEIGHT = 0.3
_MAX_CONTRASTED_FRAMES = 1024  # of a batch, since that loss compares every pair of them


class LipGate(nn.Module):
    """The gate starts to open where both logits pass their thresholds.

    The logits are log-likelihood ratios. `agreement_threshold` is far below zero, so that only lips that are surely
    wrong are shut out. The adapter itself learns to ignore the wrong lips that pass the gate.
    """

    def __init__(
        self, lip_size: int, size: int = 64, noise_threshold: float = 0.0, agreement_threshold: float = -5.0
    ) -> None:
        super().__init__()
        self.noise_threshold = noise_threshold
        self.agreement_threshold = agreement_threshold
        self.sound = LogMel(n_mels=80, size=size, blocks=3, dropout_rate=0.0)
        self.noise = nn.Linear(size, 1)
        self.sound_key = nn.Linear(size, size)
        self.lip_key = nn.Sequential(nn.Linear(lip_size, 2 * size), nn.GELU(), nn.Linear(2 * size, size))
        self.agreement_scale = nn.Parameter(torch.tensor(4.0))

    def forward(self, sound: Stream, lips: Stream) -> Tensor:
        """How far the gate is open at each frame of the lip features, (B, T). With no sound at all it is open."""
        noise, agreement = self.logits(sound, lips)
        opening = _ramp(noise - self.noise_threshold) * _ramp(agreement - self.agreement_threshold)
        return torch.where(sound.mask.any(1, keepdim=True), opening, 1.0) * lips.mask

    def logits(self, sound: Stream, lips: Stream) -> tuple[Tensor, Tensor]:
        """That the sound is noisy, and that the lips agree with it; each (B, T)."""
        audio = self._encode(sound, lips)
        agreement = _local_mean(self._frame_agreement(audio, self._lip_keys(lips)))
        return self._noise_logits(audio).values, agreement.values * self.agreement_scale

    def loss(self, clean: Stream, noisy: Stream, other_voice: Stream, lips: Stream, still_lips: Stream) -> Tensor:
        """The first three are samples: the utterances, the same with noise, and clean speech in unfamiliar voices.

        `lips` are the utterances' lip features, and `still_lips` (1, T, size) those of a face that does not move.
        """
        has_noise = (noisy.values != clean.values).any(1, keepdim=True)
        clean, noisy, other_voice = (self._encode(sound, lips) for sound in (clean, noisy, other_voice))
        keys = self._lip_keys(lips)
        wrong_keys = [self._lip_keys(still_lips), *_mismatched(keys)]
        loss = lips.values.new_zeros(())
        for audio, is_noisy in ((clean, False), (noisy, has_noise)):
            wrong = sum(self._agreement_loss(audio, wrong, False) for wrong in wrong_keys) / len(wrong_keys)
            noise = _NOISE_LOSS_WEIGHT * _binary_loss(self._noise_logits(audio), is_noisy)
            loss = loss + (noise + self._agreement_loss(audio, keys, True) + wrong) / 2
            loss = loss + _CONTRASTIVE_LOSS_WEIGHT * self._contrastive_loss(audio, keys)
        # Without these examples, a gate that knows few speakers takes any new voice for noise over the right lips.
        other = _binary_loss(self._noise_logits(other_voice), False) + self._agreement_loss(other_voice, keys, False)
        return loss + _OTHER_VOICE_WEIGHT * other

    def _encode(self, sound: Stream, lips: Stream) -> Stream:
        """Features of the samples, one for each frame that shows a face."""
        features = self.sound(self.sound.features(sound.standardised(SOUND_FLOOR)))
        return features.resampled(FRAME_RATE, lips.mask.shape[1]).hiding(~lips.mask)

    def _lip_keys(self, lips: Stream) -> Stream:
        return lips.with_values(self.lip_key(lips.values))

    def _noise_logits(self, audio: Stream) -> Stream:
        return _local_mean(audio.with_values(self.noise(audio.values)[:, :, 0]))

    def _frame_agreement(self, audio: Stream, lip_keys: Stream) -> Stream:
        products = self.sound_key(audio.values) * lip_keys.values
        return Stream(products.sum(2) / self.sound.size**0.5, audio.mask & lip_keys.mask, FRAME_RATE)

    def _agreement_loss(self, audio: Stream, lip_keys: Stream, agree: bool) -> Tensor:
        """Single frames give far more examples than their mean, so the loss on the mean sets only its scale."""
        frames = self._frame_agreement(audio, lip_keys)
        mean = _local_mean(frames.with_values(frames.values.detach()))
        return _binary_loss(frames, agree) + _binary_loss(mean.with_values(mean.values * self.agreement_scale), agree)

    def _contrastive_loss(self, audio: Stream, lip_keys: Stream) -> Tensor:
        """Each frame of sound must pick its own lips among those of the whole batch (InfoNCE)."""
        shown = audio.mask & lip_keys.mask
        sound_keys = self.sound_key(audio.values[shown][:_MAX_CONTRASTED_FRAMES])
        scores = sound_keys @ lip_keys.values[shown][:_MAX_CONTRASTED_FRAMES].T / self.sound.size**0.5
        own_frames = torch.arange(len(scores), device=scores.device)
        return cross_entropy(scores, own_frames, reduction="sum") / max(len(scores), 1)


def _mismatched(lips: Stream) -> list[Stream]:
    """The lips too early, too late, and from other utterances of the batch."""

    def rolled(steps: int, dimension: int) -> Stream:
        return Stream(lips.values.roll(steps, dimension), lips.mask.roll(steps, dimension), lips.rate)

    shift = int(torch.randint(_MIN_SHIFT_FRAMES, _MAX_SHIFT_FRAMES + 1, ()))
    others = range(1, min(len(lips.mask), _WRONG_UTTERANCES + 1))
    return [rolled(shift, 1), rolled(-shift, 1), *(rolled(offset, 0) for offset in others)]


def _ramp(logits: Tensor) -> Tensor:
    """Unlike a sigmoid it reaches zero, so that a shut gate leaves the recogniser's output exactly as it was."""
    return (logits / _RAMP_LOGITS).clamp(0, 1)


def _local_mean(stream: Stream) -> Stream:
    """The mean of the unmasked values (B, T) within `_CONTEXT_FRAMES` of each frame."""
    both = torch.stack([stream.zeroed(), stream.mask.to(stream.values.dtype)], 1)
    both = nn.functional.pad(both, (_CONTEXT_FRAMES, _CONTEXT_FRAMES))
    total, count = avg_pool1d(both, 2 * _CONTEXT_FRAMES + 1, stride=1).unbind(1)
    return stream.with_values(total / count.clamp(min=1e-3))


def _binary_loss(logits: Stream, labels: Tensor | bool) -> Tensor:
    targets = torch.zeros_like(logits.values) + labels
    losses = binary_cross_entropy_with_logits(logits.values, targets, reduction="none")
    return (losses * logits.mask).sum() / logits.mask.sum().clamp(min=1)

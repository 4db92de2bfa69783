"""CTC networks that were trained elsewhere and take raw samples."""

from typing import Any

import torch
from torch import Tensor, nn

from espnet_avsr.media.source import SAMPLE_RATE

VARIANCE_FLOOR = 1e-7  # what transformers adds when it standardises the samples
_MIN_SAMPLES = SAMPLE_RATE // 10  # wav2vec2 fails on sound that is shorter than a frame
_MIN_SPECTROGRAM_SAMPLES = SAMPLE_RATE // 4  # models that subsample a spectrogram have longer frames


class WaveformCtc(nn.Module):
    """`net` takes samples (1, N), and gives a tuple whose first item is the logits (1, T, tokens)."""

    def __init__(self, net: Any, tokens: list[str], blank: int) -> None:
        super().__init__()
        self.net, self.tokens, self.blank = net, tokens, blank

    def forward(self, speech: Tensor) -> Tensor:
        """(1, N) to log-probabilities (1, T, tokens)."""
        return self.net(speech)[0].float().log_softmax(2)

    @torch.inference_mode()
    def log_probs(self, samples: Tensor) -> Tensor:
        """(N,) of any length to (T, tokens)."""
        padded = nn.functional.pad(samples, (0, max(0, _MIN_SAMPLES - len(samples))))
        return self(padded[None])[0]


class WithFeatureExtractor(nn.Module):
    """A CTC model of transformers, with the preprocessing that it was trained with."""

    def __init__(self, net: Any, extractor: Any) -> None:
        super().__init__()
        self.net, self.extractor = net, extractor
        self._takes_samples = type(extractor).__name__ == "Wav2Vec2FeatureExtractor"

    def forward(self, speech: Tensor) -> tuple[Tensor]:
        if not self._takes_samples:
            samples = nn.functional.pad(speech[0], (0, max(0, _MIN_SPECTROGRAM_SAMPLES - speech.shape[1])))
            features = self.extractor(samples.cpu().numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
            return (self.net(**features.to(speech.device)).logits,)
        if self.extractor.do_normalize:  # done in torch, so that an export includes it
            speech = speech - speech.mean(1, keepdim=True)
            speech = speech * (speech.square().mean(1, keepdim=True) + VARIANCE_FLOOR).rsqrt()
        return (self.net(speech).logits,)

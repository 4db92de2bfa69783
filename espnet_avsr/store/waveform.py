"""CTC models made elsewhere, which take raw samples: a published release's, or one in transformers' format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.files import shown
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE, SAMPLE_RATE
from espnet_avsr.nn.precision import cast_to_bf16
from espnet_avsr.nn.pretrained import load_pretrained
from espnet_avsr.runtime.device import gains_from_bf16
from espnet_avsr.search.ctc import AcousticModel
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.store.published import MODEL, OTHER_MODELS, TOKENS, PublishedModel
from espnet_avsr.store.torchscript import load_script, rebuilt
from espnet_avsr.text.tokens import canonical

SHORTEST = SAMPLE_RATE // 10  # samples; a wav2vec2 fails on less than a frame


@dataclass(frozen=True)
class WaveformCtc:
    """`net` takes samples (1, N), and gives logits (1, T, V) as the first of a tuple."""

    net: Any
    tokens: list[str]
    blank: int
    lang: str

    @classmethod
    def of_release(cls, release: PublishedModel, as_published: bool = False) -> "WaveformCtc":
        """Its weights go into ordinary modules, which can run in bf16, unless it is wanted `as_published`."""
        tokens, net = canonical(release.tokens()), load_script(release.file(MODEL))
        net = net if as_published else rebuilt(net) or net
        try:
            with torch.no_grad(), torch.jit.optimized_execution(False):
                classes = net(torch.zeros(1, SHORTEST))[0].shape[2]
        except (RuntimeError, IndexError, KeyError):
            raise UserError(f"{shown(release.file(MODEL))} does not turn samples into CTC logits") from None
        if classes != len(tokens):
            raise UserError(
                f"{shown(release.file(TOKENS))} has {len(tokens) - 1} symbols, but its model has {classes - 1}"
            )
        return cls(net, tokens, len(tokens) - 1, "ru" if release.lang == "ru" else "kk")

    @classmethod
    def of_transformers(cls, name: str, lang: str) -> "WaveformCtc":
        from transformers import AutoFeatureExtractor, AutoTokenizer

        net = load_pretrained(name, "AutoModelForCTC", OTHER_MODELS, new="masked_spec_embed")
        try:
            tokenizer, extractor = AutoTokenizer.from_pretrained(name), AutoFeatureExtractor.from_pretrained(name)
        except (OSError, ValueError, TypeError, json.JSONDecodeError) as error:
            raise UserError(f"{name} has no usable vocabulary ({first_line(error)[:80]}); {OTHER_MODELS}") from None
        symbols = tokenizer.convert_ids_to_tokens(list(range(net.config.vocab_size)))
        separator = getattr(tokenizer, "word_delimiter_token", "|")
        tokens = canonical("|" if symbol == separator else symbol or "<unk>" for symbol in symbols)
        return cls(_WithFeatures(net, extractor).eval(), tokens, tokenizer.pad_token_id, lang)

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(lang=self.lang, parameters=sum(weight.numel() for weight in self.net.parameters()))

    def acoustic(self, precision: str, device: torch.device) -> AcousticModel:
        net, info = self.net.to(device), self.info
        if precision == "auto" and gains_from_bf16(device) and not isinstance(net, torch.jit.ScriptModule):
            cast_to_bf16(net)

        @torch.inference_mode()
        def log_probs(clips: Sequence[Clip]) -> list[np.ndarray]:
            """One at a time: padding would change a base model's group norm."""
            sounds = [torch.from_numpy(np.pad(c.sound, (0, max(0, SHORTEST - len(c.sound))))) for c in clips]
            return [net(sound[None].to(device))[0][0].float().log_softmax(1).cpu().numpy() for sound in sounds]

        steps = len(log_probs([Clip(np.zeros(SAMPLE_RATE // 2, np.float32))])[0])
        rate = ENCODER_RATE / round(ENCODER_RATE / 2 / steps) if steps <= ENCODER_RATE / 2 else 2 * steps
        return AcousticModel(info, self.tokens, self.blank, log_probs, rate=rate)


class _WithFeatures(nn.Module):
    def __init__(self, net: Any, extractor: Any) -> None:
        super().__init__()
        self.net, self._extractor = net, extractor

    def forward(self, speech: Tensor) -> tuple[Tensor]:
        if self.net.main_input_name != "input_values":  # it takes a spectrogram
            features = self._extractor(speech.cpu().numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
            return (self.net(**features.to(speech.device)).logits,)
        if self._extractor.do_normalize:
            speech = speech - speech.mean(1, keepdim=True)
            speech = speech * (speech.square().mean(1, keepdim=True) + 1e-7).rsqrt()
        return (self.net(speech).logits,)

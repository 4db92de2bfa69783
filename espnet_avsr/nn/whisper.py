"""Whisper, through transformers, as a model that ESPnet's trainer can fine-tune."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.hub import from_pretrained
from espnet_avsr.media.source import ENCODER_RATE, SAMPLE_RATE
from espnet_avsr.nn.network import Network
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.text.tokens import UNKNOWN, joined

_IGNORED = -100
_MULTILINGUAL_VOCABULARY = 51_865  # tokens; the English-only models have one fewer


class WhisperNetwork(Network):
    """Every input is padded to `window` seconds: Whisper's own 30, or a second over the longest training utterance.

    The recipe's tokens only carry the text here, where Whisper's own tokenizer cuts it anew.
    """

    measures = ("loss", "acc")
    cpu_bf16 = False

    def __init__(
        self, name: str, token_list: Sequence[str], lang: str, longest: float, window: Literal[30, "training"] = 30
    ) -> None:
        from transformers import WhisperProcessor

        super().__init__()
        self.tower = PretrainedNetwork.load(name, "audio", ["whisper"], "AutoModelForSpeechSeq2Seq")
        self.processor = from_pretrained(WhisperProcessor, name)
        self.window, self.token_list = 30 if window == 30 else min(30, math.ceil(longest) + 1), token_list
        net, encoder = self.tower.net, self.tower.net.model.encoder
        multilingual = net.config.vocab_size >= _MULTILINGUAL_VOCABULARY
        self.prompt = {"language": lang, "task": "transcribe"} if multilingual else {}
        self.processor.tokenizer.set_prefix_tokens(**self.prompt, predict_timestamps=False)
        positions = encoder.embed_positions.weight[: self.window * ENCODER_RATE].clone()
        encoder.embed_positions = nn.Embedding.from_pretrained(positions)
        net.config.max_source_positions = encoder.max_source_positions = len(positions)
        self.tower.freeze([encoder.embed_positions], encoder.layers, 0)

    def features(self, sounds: Sequence[np.ndarray]) -> Any:
        """`input_features` and their `attention_mask`, on the model's device."""
        size = {"max_length": self.window * SAMPLE_RATE, "sampling_rate": SAMPLE_RATE}
        found = self.processor.feature_extractor(list(sounds), return_tensors="pt", return_attention_mask=True, **size)
        return found.to(self.tower.net.device)

    def encode(self, speech: Tensor, speech_lengths: Tensor, **_: Tensor) -> tuple[Tensor, Tensor]:
        """The output spans the whole window, since Whisper's decoder attends to the padding too."""
        sounds = [row[:length].cpu().numpy() for row, length in zip(speech, speech_lengths, strict=True)]
        with torch.autocast("cpu", enabled=False):
            features = self.features(sounds).input_features
        encoded = self.tower.net.model.encoder(features).last_hidden_state
        return encoded, (speech_lengths * ENCODER_RATE / SAMPLE_RATE).ceil().long()

    def forward(
        self, text: Tensor, speech: Tensor, speech_lengths: Tensor, utt_id: Sequence[str], **_unused: Tensor
    ) -> Any:
        net, rows = self.tower.net, []
        for key, ids, samples in zip(utt_id, text.tolist(), speech_lengths.tolist(), strict=True):
            words = joined(self.token_list[n] for n in ids if n >= 0).replace(UNKNOWN, "")
            rows.append(torch.tensor(self.processor.tokenizer(f" {words}").input_ids))
            if samples > self.window * SAMPLE_RATE or len(rows[-1]) > net.config.max_target_positions:
                raise UserError(f"{key} is too long for Whisper: lower --max_wav_duration")
        labels = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=_IGNORED).to(text.device)
        with torch.autocast("cpu", enabled=self.cpu_bf16):
            encoded, _ = self.encode(speech, speech_lengths)
            previous = labels[:, :-1].clamp(min=0)
            logits = net(encoder_outputs=(encoded,), decoder_input_ids=previous, use_cache=False).logits
        given = len(self.processor.tokenizer.prefix_tokens)  # the prompt is not predicted
        logits, labels = logits[:, given - 1 :].flatten(0, 1).float(), labels[:, given:].flatten()
        loss = nn.functional.cross_entropy(logits, labels, ignore_index=_IGNORED)
        accuracy = (logits.argmax(1) == labels).sum() / (labels != _IGNORED).sum()
        return loss[None], {"loss": loss.detach()[None], "acc": accuracy[None]}, text.new_tensor([len(text)])

    def use_cpu_bf16(self) -> None:
        self.cpu_bf16 = True

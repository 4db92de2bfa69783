"""Whisper, through transformers, as a network that ESPnet's trainer can fine-tune."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.hub import from_pretrained
from espnet_avsr.media.source import ENCODER_RATE, SAMPLE_RATE
from espnet_avsr.nn.lip_network import AdaptableNetwork
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.nn.stream import length_mask
from espnet_avsr.text.tokens import UNKNOWN, joined

_IGNORED_LABEL = -100
_MULTILINGUAL_VOCABULARY = 51_865  # tokens; the English-only models have one fewer


class WhisperNetwork(AdaptableNetwork):
    """Every input is padded to `window` seconds: Whisper's own 30, or a second over the longest training utterance.

    A model that was tuned with a shorter window keeps it. The recipe's tokens only carry the text to this network,
    which splits it again with Whisper's own tokenizer.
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
        self.token_list = token_list
        net = self.tower.net
        encoder = net.model.encoder
        multilingual = net.config.vocab_size >= _MULTILINGUAL_VOCABULARY
        prompt = {"language": lang, "task": "transcribe"} if multilingual else {}
        self.processor.tokenizer.set_prefix_tokens(**prompt, predict_timestamps=False)
        wanted_seconds = math.ceil(longest) + 1 if window == "training" else window
        positions = encoder.embed_positions.weight[: wanted_seconds * ENCODER_RATE].clone()
        self.window = len(positions) // ENCODER_RATE
        encoder.embed_positions = nn.Embedding.from_pretrained(positions)
        net.config.max_source_positions = encoder.max_source_positions = len(positions)
        self.tower.freeze([encoder.embed_positions], encoder.layers, 0)

    def encode(self, speech: Tensor, speech_lengths: Tensor, **_unused: Tensor) -> tuple[Tensor, Tensor]:
        """The output spans the whole window, since Whisper's decoder attends to the padding too."""
        sounds = [row[:length].cpu().numpy() for row, length in zip(speech, speech_lengths, strict=True)]
        with torch.autocast("cpu", enabled=False):
            features = self.processor.feature_extractor(
                sounds, return_tensors="pt", max_length=self.window * SAMPLE_RATE, sampling_rate=SAMPLE_RATE
            ).input_features.to(self.device)
        encoded = self.tower.net.model.encoder(features).last_hidden_state
        return encoded, (speech_lengths * ENCODER_RATE / SAMPLE_RATE).ceil().long()

    def forward(
        self, text: Tensor, speech: Tensor, speech_lengths: Tensor, utt_id: Sequence[str], **_unused: Tensor
    ) -> Any:
        with torch.autocast("cpu", enabled=self.cpu_bf16):
            return self.decoder_loss(self.encode(speech, speech_lengths)[0], text, speech_lengths, utt_id)

    def decoder_loss(self, encoded: Tensor, text: Tensor, speech_lengths: Tensor, utt_id: Sequence[str]) -> Any:
        """What `forward` returns, from the encoder's output."""
        net = self.tower.net
        labels = self._labels(text, speech_lengths, utt_id)
        hidden = net.model.decoder(labels[:, :-1].clamp(min=0), encoder_hidden_states=encoded, use_cache=False)[0]
        # The output layer is large, so it is not run for the prompt or for padding.
        prompt_length = len(self.processor.tokenizer.prefix_tokens)
        hidden, labels = hidden[:, prompt_length - 1 :], labels[:, prompt_length:]
        predicted = labels != _IGNORED_LABEL
        logits, labels = net.proj_out(hidden[predicted]).float(), labels[predicted]
        loss = nn.functional.cross_entropy(logits, labels)
        accuracy = (logits.argmax(1) == labels).float().mean()
        return loss[None], {"loss": loss.detach()[None], "acc": accuracy[None]}, text.new_tensor([len(text)])

    def use_cpu_bf16(self) -> None:
        self.cpu_bf16 = True

    def freeze(self) -> None:
        self.tower.freeze([], self.tower.net.model.encoder.layers, None)

    def adapter_sites(self) -> list[tuple[nn.Module, int]]:
        encoder = self.tower.net.model.encoder
        return [(module, encoder.config.d_model) for module in (*encoder.layers, encoder.layer_norm)]

    def adapter_loss(self, encoded: Tensor, target: Tensor, lengths: Tensor) -> Tensor:
        """The mean squared error over the target's variance, which puts the loss of every Whisper on one scale."""
        inside = length_mask(lengths, target.shape[1])
        encoded, target = encoded[inside], target[inside]
        return (encoded - target).square().mean() / target.var(0).mean()

    def _labels(self, text: Tensor, speech_lengths: Tensor, utt_id: Sequence[str]) -> Tensor:
        """Whisper's tokens (B, L) for the recipe's, with the prompt and the end token."""
        rows = []
        for key, ids, samples in zip(utt_id, text.tolist(), speech_lengths.tolist(), strict=True):
            words = joined(self.token_list[number] for number in ids if number >= 0).replace(UNKNOWN, "")
            rows.append(torch.tensor(self.processor.tokenizer(f" {words}").input_ids))
            if samples > self.window * SAMPLE_RATE or len(rows[-1]) > self.tower.net.config.max_target_positions:
                raise UserError(f"{key} is too long for Whisper: lower --max_wav_duration")
        return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=_IGNORED_LABEL).to(text.device)

"""What the search asks of whatever runs Whisper's network."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tokenizers import Tokenizer

from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.search.whisper.window import FFT_SAMPLES, Window

MAX_UTTERANCES = 8  # in one decoder
_FACTS = "facts.json"
_TOKENIZER = "tokenizer.json"
_MEL_FILTERS = "mel_filters.npy"
_MULTILINGUAL_VOCABULARY = 51_865  # tokens; the English-only models have one fewer


@dataclass(frozen=True)
class Facts:
    """The sizes and settings of one Whisper model."""

    parameters: int
    width: int
    decoder_layers: int
    decoder_heads: int
    vocabulary_size: int
    window_frames: int  # 1,500 for 30 s; fewer for a model that was tuned with a shorter window
    max_tokens: int
    multilingual: bool
    suppressed_tokens: list[int]
    alignment_heads: list[list[int]]  # each a layer and a head; empty if the model names none


@dataclass(frozen=True)
class Assets:
    """All of a Whisper model but its weights."""

    facts: Facts
    tokenizer: Tokenizer
    mel_filters: np.ndarray  # (frequencies, bands)

    @classmethod
    def of(cls, net: Any, tokenizer: Any) -> "Assets":
        """From the model and the tokenizer of transformers. The model may lack a generation config."""
        from transformers.audio_utils import mel_filter_bank

        config, generation = net.config, net.generation_config
        facts = Facts(
            parameters=sum(weight.numel() for weight in net.parameters()),
            width=config.d_model,
            decoder_layers=config.decoder_layers,
            decoder_heads=config.decoder_attention_heads,
            vocabulary_size=config.vocab_size,
            window_frames=config.max_source_positions,
            max_tokens=config.max_target_positions,
            multilingual=config.vocab_size >= _MULTILINGUAL_VOCABULARY,
            suppressed_tokens=generation.suppress_tokens or [],
            alignment_heads=getattr(generation, "alignment_heads", None) or [],
        )
        filters = mel_filter_bank(
            FFT_SAMPLES // 2 + 1, config.num_mel_bins, 0, SAMPLE_RATE / 2, SAMPLE_RATE, "slaney", "slaney"
        )
        return cls(facts, tokenizer.backend_tokenizer, filters.astype(np.float32))

    @classmethod
    def load(cls, folder: Path) -> "Assets":
        facts = Facts(**json.loads((folder / _FACTS).read_bytes()))
        return cls(facts, Tokenizer.from_file(str(folder / _TOKENIZER)), np.load(folder / _MEL_FILTERS))

    def save(self, folder: Path) -> None:
        (folder / _FACTS).write_text(json.dumps(asdict(self.facts)))
        self.tokenizer.save(str(folder / _TOKENIZER), pretty=False)
        np.save(folder / _MEL_FILTERS, self.mel_filters)


class Decoder(Protocol):
    """The decoder, part of the way through some utterances."""

    def step(self, tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """The log-probabilities (R, V) of the token after `tokens` (R, N), for R hypotheses.

        Each hypothesis continues the row of the last step that `parents` names. Before the first step each utterance
        has one row. The hypotheses stay in the order of their utterances.
        """
        ...


class Engine[Memory](Protocol):
    """A `Memory` is an utterance in the form that the decoder attends to."""

    assets: Assets
    shortens_window: bool  # if not, `encode` is only given whole windows

    def encode(self, features: np.ndarray, window: Window) -> Memory:
        """`features` (bands, steps) cover the sound and a little padding."""
        ...

    def remember(self, encoded: np.ndarray) -> Memory:
        """The memory of an encoder output (T, D) that was made elsewhere."""
        ...

    def decoder(self, memories: Sequence[Memory], token_bias: np.ndarray) -> Decoder:
        """`token_bias` (V,) is added to the logits."""
        ...

    def attention(self, memory: Memory, tokens: Sequence[int], heads: Sequence[Sequence[int]]) -> np.ndarray:
        """The cross-attention weights (heads, tokens, frames) of the given heads, each a layer and a head."""
        ...

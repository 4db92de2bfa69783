"""Whisper's tokens: its prompt, its languages, and how tokens make words."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.search.whisper.engine import Assets

AUTO = "auto"
_MIXED = {"rukk": ["kk", "ru"]}
_SUPPRESSED = -1e4
# Byte-level BPE writes the printable bytes as themselves, and the others, in order, as the characters from U+0100.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = sorted(set(range(0x100)) - set(_PRINTABLE))
_BYTE_OF_CHARACTER = {0x100 + number: byte for number, byte in enumerate(_UNPRINTABLE)}


class Vocabulary:
    def __init__(self, assets: Assets) -> None:
        self._tokenizer, self._facts = assets.tokenizer, assets.facts
        self.start = self._special("startoftranscript")
        self.end = self._special("endoftext")  # all the tokens before it are text
        self.languages: dict[str, int] = {}
        if self._facts.multilingual:
            for token in range(self.start + 1, self._special("translate")):
                self.languages[self._name(token).strip("<|>")] = token

    def candidates(self, lang: str) -> list[str]:
        """The languages that `lang` allows."""
        if not self.languages:
            return ["en"]
        if lang == AUTO:
            return list(self.languages)
        if lang not in self.languages and lang not in _MIXED:
            hint = suggestion(lang, [*self.languages, *_MIXED, AUTO])
            raise UserError(f"Whisper has no language {lang}: give --lang a code such as kk, or rukk or auto{hint}")
        return _MIXED.get(lang, [lang])

    def prompt(self, language: str) -> list[int]:
        task = [self.languages[language], self._special("transcribe")] if self.languages else []
        return [self.start, *task, self._special("notimestamps")]

    @cached_property
    def text_only(self) -> np.ndarray:
        """A bias (V,) for the logits that leaves text and its end."""
        bias = np.zeros(self._facts.vocabulary_size, np.float32)
        bias[self._facts.suppressed_tokens] = _SUPPRESSED
        bias[self.end] = 0
        bias[self.end + 1 :] = _SUPPRESSED
        return bias

    def spelling(self, token: int) -> bytes:
        """What a token writes, in UTF-8. It may be a part of a letter."""
        if token >= self.end:
            return b""
        return self._name(token).translate(_BYTE_OF_CHARACTER).encode("latin-1")

    def is_punctuation(self, token: int) -> bool:
        return not self.spelling(token).strip(b' .,;:!?"')

    def words(self, tokens: Sequence[int]) -> list[tuple[str, slice]]:
        """Each word with its tokens."""
        spellings = [self.spelling(token) for token in tokens]
        starts = [place for place, spelling in enumerate(spellings) if place == 0 or re.match(rb"\s", spelling)]
        words = []
        for start, stop in pairwise([*starts, len(tokens)]):
            if text := "".join(b"".join(spellings[start:stop]).decode(errors="ignore").split()):
                words.append((text, slice(start, stop)))
        return words

    def _name(self, token: int) -> str:
        return self._tokenizer.id_to_token(token) or ""

    def _special(self, name: str) -> int:
        token = self._tokenizer.token_to_id(f"<|{name}|>")
        if token is None:
            raise UserError(f"this Whisper's tokenizer has no <|{name}|>: copy tokenizer.json from its base model")
        return token

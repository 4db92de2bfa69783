"""Names and terms that a search should prefer.

A hypothesis earns a bonus as it spells a hotword, and gives the bonus back if it leaves the hotword unfinished.
A hotword starts a word but need not end it, since Kazakh adds its endings to names too.
"""

import os
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.text.tokens import UNKNOWN, letters_of

type Match = bytes  # the part of a hotword that a hypothesis ends with, in UTF-8, from the space before it

MAX_HOTWORDS = 10_000
MAX_HOTWORD_LETTERS = 100
START: Match = b" "
NO_MATCH: Match = b""
_CACHED_MATCHES = 256


def read_hotwords(source: str | os.PathLike[str] | Iterable[str]) -> tuple[str, ...]:
    """The hotwords of a file, or of a list. Line ends, commas, semicolons and tabs separate them."""
    if isinstance(source, str | os.PathLike):
        name, text = shown(Path(source)), read_text(Path(source))
    else:
        name, text = "hotwords", "\n".join(source)
    lines = [line for line in unicodedata.normalize("NFC", text).splitlines() if not line.lstrip().startswith("#")]
    entries = "\n".join(lines).translate(str.maketrans(",;\t", "\n\n\n")).split("\n")
    cleaned = (" ".join(entry.split()).strip('"«»“” ') for entry in entries)
    hotwords = tuple(dict.fromkeys(entry for entry in cleaned if entry))
    if len(hotwords) > MAX_HOTWORDS:
        raise UserError(f"{name} has {len(hotwords):,} entries, and the limit is {MAX_HOTWORDS:,}: keep the rare ones")
    for hotword in hotwords:
        if len(hotword) > MAX_HOTWORD_LETTERS:
            raise UserError(f"{name}: '{hotword[:30]}…' is too long: put each name or term on a line of its own")
    return hotwords


def in_model_letters(hotwords: Iterable[str], tokens: Sequence[str], lang: str) -> list[str]:
    """The hotwords in the normalised form that the model writes. The user is told of any that it cannot spell."""
    letters = {letter for token in tokens if token != UNKNOWN for letter in letters_of(token)} | {" "}
    written, unspellable = [], []
    for hotword in hotwords:
        from espnet_avsr.text.normalize import normalize  # slow to import

        forms = (hotword.lower(), normalize(hotword, lang if lang in ("ru", "en") else "kk"))
        if form := next((form for form in forms if form and letters.issuperset(form)), None):
            written.append(form)
        else:
            unspellable.append(hotword)
    if unspellable:
        examples = ", ".join(unspellable[:5])
        print(
            f"warning: this model lacks the letters for {len(unspellable)} of the hotwords: {examples}", file=sys.stderr
        )
    return list(dict.fromkeys(written))


class HotwordMatcher:
    """Follows hotwords through a hypothesis's tokens. `spellings` has what each token writes."""

    def __init__(self, hotwords: Iterable[str], spellings: Sequence[bytes]) -> None:
        self._spellings = spellings
        self.finished = {f" {hotword}".encode() for hotword in hotwords}
        self._longer: dict[Match, set[Match]] = defaultdict(set)  # the matches with one more byte
        for hotword in self.finished:
            for length in range(len(hotword)):
                self._longer[hotword[:length]].add(hotword[: length + 1])
        self._matches = self.finished | set(self._longer)
        self._tokens: dict[bytes, list[int]] = defaultdict(list)
        for token, spelling in enumerate(spellings):
            self._tokens[spelling].append(token)
        self.next_tokens = cache(self._next_tokens)

    def advance(self, match: Match, token: int) -> Match:
        spelling = self._spellings[token]
        if spelling and match + spelling in self._matches:
            return match + spelling
        return spelling if spelling in self._matches else NO_MATCH

    def _next_tokens(self, match: Match) -> np.ndarray:
        """The tokens that go on with a hotword. After NO_MATCH, those that start one."""
        tokens: list[int] = []
        waiting = list(self._longer.get(match, ()))
        while waiting:
            longer = waiting.pop()
            waiting += self._longer.get(longer, ())
            tokens += self._tokens.get(longer[len(match) :], ())
        return np.array(tokens, int)


class HotwordBias(HotwordMatcher):
    """A bonus of `weight` for each letter of a hotword, for a model whose CTC head ties each letter to the sound."""

    def __init__(self, hotwords: Iterable[str], tokens: Sequence[str], weight: float) -> None:
        super().__init__(hotwords, [letters_of(token).encode() for token in tokens])
        self._weight = weight
        self._opening = np.zeros(len(tokens), np.float32)
        for token in self.next_tokens(NO_MATCH):
            self._opening[token] = self._bonus(self._spellings[token])
        self.gains = lru_cache(_CACHED_MATCHES)(self._gains)
        self.at_stake = cache(self._at_stake)

    def _gains(self, match: Match) -> np.ndarray:
        """How each token (V,) changes the bonus."""
        gains = self._opening - np.float32(self.at_stake(match))
        for token in self.next_tokens(match):
            gains[token] = self._bonus(self._spellings[token])
        return gains

    def _at_stake(self, match: Match) -> float:
        """The bonus that is lost if the hotword goes no further."""
        starts = (match[:length] for length in range(len(match), 0, -1))
        return self._bonus(match) - self._bonus(next((start for start in starts if start in self.finished), NO_MATCH))

    def _bonus(self, letters: bytes) -> float:
        return self._weight * len(letters.decode().replace(" ", ""))

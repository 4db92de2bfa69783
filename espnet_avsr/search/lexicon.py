"""The words of the n-gram search, and how each is spelled in a model's tokens."""

import sys
import tempfile
from array import array
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from espnet_avsr.io.cache import LEXICON, files_key, load_cached
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.search.ngram import load_kenlm, read_unigrams
from espnet_avsr.search.options import WordLm
from espnet_avsr.search.trie import NONE, Trie
from espnet_avsr.text.tokens import SPACE

_CACHE_VERSION = 1
_MIN_CACHED_BYTES = 2**20  # a smaller lexicon is read in a moment
_NOT_WORDS = {"<s>", "</s>", "<unk>", "[UNK]", "_", "|"}
_WORDS = "words.txt"
_ENTRY_WORDS = "entry_words.npy"
_WARNING = "warning.txt"
_WORDS_PER_LM_STATE = 1024  # a state of flashlight's keeps every state that follows from it
# The log10 probability below which a hotword never falls, even if the language model does not know it.
HOTWORD_FLOOR = -5.0


class Speller:
    """Every spelling ends with a separator. A subword model has none, so it gets one more token for that."""

    def __init__(self, tokens: Sequence[str], split: Callable[[str], list[str]] | None) -> None:
        self.separator = tokens.index(SPACE) if SPACE in tokens else len(tokens)
        self.size = len(tokens) + 1
        self.key = digest(list(tokens), split is not None)
        self._split = split
        self._ids = {form: number for number, token in enumerate(tokens) for form in (token.upper(), token)}
        self._ids |= dict.fromkeys(["|", "_", SPACE], self.separator)
        if "е" in self._ids:
            self._ids.setdefault("ё", self._ids["е"])

    def __call__(self, word: str, letters: Sequence[str] = ()) -> list[int] | None:
        """None if the tokens cannot spell it. `letters` is a lexicon's own spelling, which a subword model ignores."""
        try:
            spelling = [self._ids[token] for token in (self._split(word.lower()) if self._split else letters or word)]
        except KeyError:
            return None
        if spelling[-1:] != [self.separator]:
            spelling.append(self.separator)
        return spelling if len(spelling) > 1 else None


class Lexicon:
    """A trie of words with their language model. The hotwords are a second tree, whose root is `hotword_root`."""

    trie: Trie

    def __init__(self, word_lm: WordLm, speller: Speller, hotwords: Sequence[str]) -> None:
        if missing := [file for file in word_lm.files if not file.is_file()]:
            raise UserError(f"{shown(missing[0])} does not exist")
        hot_words = [word for hotword in hotwords for word in hotword.split()]
        make = partial(_write_lexicon, word_lm, speller)
        load = partial(self._load, word_lm, hot_words)
        if (word_lm.lexicon or word_lm.lm).stat().st_size >= _MIN_CACHED_BYTES:
            key = digest(_CACHE_VERSION, speller.key, files_key(word_lm.files))
            hot_ids = load_cached(LEXICON, key, make, load)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                make(Path(scratch))
                hot_ids = load(Path(scratch))
        self.hotword_root = len(self.trie.keys)
        self._hotwords, self._hot_ids = hotwords, dict(zip(hot_words, hot_ids, strict=True))
        if hotwords:
            spellings = [list(chain(*(speller(word) or () for word in hotword.split()))) for hotword in hotwords]
            lengths = np.array([len(spelling) for spelling in spellings])
            scores = np.full(len(hotwords), HOTWORD_FLOOR, np.float32)
            self.trie = self.trie.beside(
                Trie.build(np.concatenate(spellings), lengths, scores, speller.size), speller.size
            )

    def word_ids(self, entries: np.ndarray) -> np.ndarray:
        """Each entry's word in the language model; NONE for a hotword, which may be several words."""
        return np.where(entries < len(self._entry_words), self._entry_words.take(entries, mode="clip"), NONE)

    def score_hotword(self, state: Any, entry: int) -> tuple[Any, float]:
        """The language model's state after the hotword, and its log10 probability."""
        total = 0.0
        for word in self.text(entry).split():
            state, score = self.lm.score(state, self._hot_ids[word])
            total += score
        return state, max(total, HOTWORD_FLOOR)

    def text(self, entry: int) -> str:
        if entry >= len(self._entry_words):
            return self._hotwords[entry - len(self._entry_words)]
        word = self._entry_words[entry]
        return self._words[self._line_starts[word] : self._line_starts[word + 1] - 1].decode()

    def _load(self, word_lm: WordLm, hot_words: list[str], folder: Path) -> list[int]:
        self.lm, hot_ids = load_kenlm(word_lm.lm, folder / _WORDS, hot_words)
        self.trie = Trie.load(folder)
        self._entry_words = np.load(folder / _ENTRY_WORDS)
        self._words = (folder / _WORDS).read_bytes()  # millions of separate strings would take ten times the memory
        self._line_starts = np.concatenate([[0], np.flatnonzero(np.frombuffer(self._words, np.uint8) == ord("\n")) + 1])
        if warning := (folder / _WARNING).read_text(encoding="utf-8"):
            print(f"warning: {shown(word_lm.lexicon or word_lm.lm)}: {warning}", file=sys.stderr)
        return hot_ids


def _write_lexicon(word_lm: WordLm, speller: Speller, folder: Path) -> None:
    """A line of the lexicon is a word, with its spelling or without."""
    word_ids: dict[str, int] = {}
    spelled, lengths, entry_words = array("i"), array("i"), array("i")
    unspellable = []
    for line in read_text(word_lm.lexicon).split("\n") if word_lm.lexicon else read_unigrams(word_lm.lm):
        fields = line.split()
        if not fields or fields[0] in _NOT_WORDS:
            continue
        if spelling := speller(fields[0], fields[1:]):
            spelled.extend(spelling)
            lengths.append(len(spelling))
            entry_words.append(word_ids.setdefault(fields[0], len(word_ids)))
        else:
            unspellable.append(fields[0])
    if not word_ids:
        source = shown(word_lm.lexicon or word_lm.lm)
        raise UserError(f"this model's tokens spell no word of {source}: give a language model of its language")
    warning = ""
    if unspellable:
        warning = f"this model's tokens cannot spell {len(unspellable)} of its words, such as {unspellable[0]}"
    (folder / _WARNING).write_text(warning, encoding="utf-8")
    (folder / _WORDS).write_bytes("\n".join([*word_ids, ""]).encode())
    words = len(word_ids)
    del word_ids
    scores = _first_word_scores(word_lm.lm, folder / _WORDS, words)[entry_words]
    Trie.build(np.asarray(spelled), np.asarray(lengths), scores, speller.size).save(folder)
    np.save(folder / _ENTRY_WORDS, entry_words)


def _first_word_scores(lm_file: Path, word_list: Path, words: int) -> np.ndarray:
    """The score of each word at the start of a sentence, which guides the search until the word is known."""
    lm, _ = load_kenlm(lm_file, word_list, [])
    scores = np.empty(words, np.float32)
    for first in range(0, words, _WORDS_PER_LM_STATE):
        state, last = lm.start(False), min(first + _WORDS_PER_LM_STATE, words)
        scores[first:last] = [lm.score(state, word)[1] for word in range(first, last)]
    return scores

"""CTC beam search over a lexicon, with a word n-gram.

It scores as flashlight's lexicon decoder does, and takes the same settings. It is our own so that a lexicon of
millions of words can be mapped from a file, and so that hotwords can join it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from espnet_avsr.search.kenlm import MAX_ORDER
from espnet_avsr.search.lexicon import HOTWORD_FLOOR, Lexicon, Speller
from espnet_avsr.search.ngram import read_order
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.search.trie import NONE

_IMPOSSIBLE = -1e4
_ROOT = 0
# The beam is a table of integers, with a row for each of these and a column for each hypothesis.
_NODE = 0  # in the trie
_TOKEN = 1  # of the last frame
_CONTEXT = 2  # the words that the language model still sees
_HISTORY = 3  # all the words before the last one, if that has just ended; otherwise all the words
_ENDED_ENTRY = 4  # the word that has just ended, or NONE
_ENDED_NODE = 5


class WordSearch:
    def __init__(
        self,
        tokens: Sequence[str],
        blank: int,
        split: Callable[[str], list[str]] | None,
        word_lm: WordLm,
        options: SearchOptions,
        hotwords: Sequence[str] = (),
    ) -> None:
        """`split` spells a word in subword tokens. The tokens must be able to spell the hotwords."""
        self._speller = Speller(tokens, split)
        self._lexicon = Lexicon(word_lm, self._speller, hotwords)
        self._order = read_order(word_lm.lm) or MAX_ORDER
        self._blank, self._classes, self._has_hotwords = blank, len(tokens), bool(hotwords)
        self._letters = np.array([len(token.strip("▁")) for token in tokens] + [0])
        self._letters[self._speller.separator] = 0
        self.options = options

    def search(self, log_probs: np.ndarray) -> tuple[str, tuple[int, ...], float]:
        """The best words for (T, V), their token ids and their score."""
        contexts = _Contexts(self._lexicon, self._order)
        histories = [(NONE, NONE, NONE)]  # each has the history before it, and its last word's entry and node
        beam = np.array([[_ROOT], [self._speller.separator], [0], [0], [NONE], [NONE]])
        scores = np.zeros(1)
        for frame in self._frames(log_probs):
            beam, scores = self._prune(*self._expand(beam, scores, frame, contexts))
            if len(ended := np.flatnonzero(beam[_ENDED_ENTRY] != NONE)):
                first = len(histories)
                histories += zip(*beam[_HISTORY:, ended].tolist(), strict=True)
                beam[_HISTORY, ended] = np.arange(first, len(histories))
                beam[_ENDED_ENTRY] = NONE
        if (complete := beam[_NODE] == _ROOT).any():
            beam, scores = beam[:, complete], scores[complete]
        scores += self.options.lm_weight * np.array([contexts.end_score(each) for each in beam[_CONTEXT].tolist()])
        return *self._words_of(histories, int(beam[_HISTORY, scores.argmax()])), float(scores.max())

    def _frames(self, log_probs: np.ndarray) -> np.ndarray:
        """A run of sure blanks counts as one frame. A last frame ends the last word, which a model may not do."""
        sure = log_probs[:, self._blank] > math.log(self.options.sure_blank)
        frames = log_probs[~(sure & np.concatenate([[False], sure[:-1]]))]
        if self._speller.separator == self._classes:  # between subwords, a blank stands in for the separator
            frames = np.column_stack([frames, frames[:, self._blank]])
        end = np.full(frames.shape[1], _IMPOSSIBLE)
        end[[self._speller.separator, self._blank]] = 0
        return np.vstack([frames, end])

    def _expand(
        self, beam: np.ndarray, scores: np.ndarray, frame: np.ndarray, contexts: "_Contexts"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The hypotheses after one more frame: with a blank, with their last token again, or with a new token."""
        options, trie, separator = self.options, self._lexicon.trie, self._speller.separator
        likely = np.argsort(-frame)[: options.beam_size_token]
        frame = frame.copy()
        frame[separator] += options.sil_score

        blanks = beam.copy()
        blanks[_TOKEN] = self._blank
        repeats = beam.copy()
        repeats[_TOKEN, beam[_NODE] == _ROOT] = separator
        columns, new_scores = [blanks, repeats], [scores + frame[self._blank], scores + frame[repeats[_TOKEN]]]
        lowest = max(new_scores[0].max(), new_scores[1].max()) - options.beam_threshold

        if self._has_hotwords:  # a new word may start in either tree
            starting = np.flatnonzero(beam[_NODE] == _ROOT)
            beam, scores = np.hstack([beam, beam[:, starting]]), np.concatenate([scores, scores[starting]])
            beam[_NODE, len(scores) - len(starting) :] = self._lexicon.hotword_root
        likely = likely[likely != self._blank]
        extended = scores[:, None] + frame[likely]
        # A word's end can raise a score: it replaces the lookahead by the word's own score, and adds the word score.
        refund = max(options.word_score, 0) - options.lm_weight * trie.lookahead[beam[_NODE]]
        reachable = extended + np.where(
            likely == separator, refund[:, None], self._has_hotwords * options.hotword_weight
        )
        parents, places = np.nonzero((reachable >= lowest) & (likely != beam[_TOKEN, :, None]))
        children = trie.children(beam[_NODE, parents], likely[places], self._speller.size)
        exists = children != NONE
        parents, places, children = parents[exists], places[exists], children[exists]
        grown = beam[:, parents]
        grown_scores = extended[parents, places] - options.lm_weight * trie.lookahead[grown[_NODE]]
        grown[_NODE], grown[_TOKEN] = children, likely[places]
        if self._has_hotwords:
            in_hotword = children > self._lexicon.hotword_root
            grown_scores += options.hotword_weight * self._letters[grown[_TOKEN]] * in_hotword

        inner = trie.is_inner[children]
        columns.append(grown[:, inner])
        new_scores.append(grown_scores[inner] + options.lm_weight * trie.lookahead[children[inner]])

        entries = trie.first_entry[children]
        while (ends := entries != NONE).any():
            grown, grown_scores, entries = grown[:, ends], grown_scores[ends], entries[ends]
            ended = grown.copy()
            ended[_CONTEXT], lm_scores = contexts.after(grown[_CONTEXT], entries)
            ended[_NODE], ended[_ENDED_ENTRY], ended[_ENDED_NODE] = _ROOT, entries, grown[_NODE]
            columns.append(ended)
            new_scores.append(grown_scores + options.lm_weight * lm_scores + options.word_score)
            entries = trie.next_entry[entries]
        return np.hstack(columns), np.concatenate(new_scores)

    def _prune(self, beam: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of hypotheses that nothing to come can tell apart, only the best one stays."""
        close = np.flatnonzero(scores >= scores.max() - self.options.beam_threshold)
        close = close[np.argsort(-scores[close])]
        node, token, context = beam[:_HISTORY, close]
        states = (context * len(self._lexicon.trie.keys) + node) * 2 + (token == self._blank)
        kept = close[np.sort(np.unique(states, return_index=True)[1])[: self.options.beam_size]]
        return beam[:, kept], scores[kept]

    def _words_of(self, histories: list[tuple[int, int, int]], history: int) -> tuple[str, tuple[int, ...]]:
        words: list[str] = []
        ids: list[int] = []
        while history:
            history, entry, node = histories[history]
            words.insert(0, self._lexicon.text(entry))
            ids[:0] = self._lexicon.trie.spelling(node, self._speller.size)
        return " ".join(words).lower(), tuple(token for token in ids[:-1] if token != self._classes)


class _Contexts:
    """The language model's contexts within one utterance, by number. Context 0 is the start of the sentence."""

    def __init__(self, lexicon: Lexicon, order: int) -> None:
        self._lexicon, self._order = lexicon, order
        self._contexts: list[tuple[tuple[int, ...], Any]] = [((NONE,), lexicon.lm.start(False))]  # words and LM state
        self._numbers: dict[tuple[int, ...], int] = {}
        self._transitions: dict[tuple[int, int], tuple[int, float]] = {}

    def after(self, contexts: np.ndarray, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The context after each word, and the word's log10 probability."""
        known, pairs = self._transitions, zip(contexts.tolist(), entries.tolist(), strict=True)
        found = np.array([known.get(pair) or self._transition(*pair) for pair in pairs])
        return found[:, 0], found[:, 1]

    def end_score(self, context: int) -> float:
        return self._lexicon.lm.finish(self._contexts[context][1])[1]

    def _transition(self, context: int, entry: int) -> tuple[int, float]:
        (words, state), total = self._contexts[context], 0.0
        for word in self._lexicon.word_ids(entry):
            state, score = self._lexicon.lm.score(state, word)
            words, total = (*words, word), total + score
        if self._lexicon.is_hotword(entry):
            total = max(total, HOTWORD_FLOOR)
        words = words[max(0, len(words) - self._order + 1) :]
        number = self._numbers.setdefault(words, len(self._contexts))
        if number == len(self._contexts):
            self._contexts.append((words, state))
        self._transitions[context, entry] = number, total
        return number, total

"""CTC beam search over a lexicon, with a word n-gram.

It scores as flashlight's lexicon decoder does, and takes the same settings. It is our own so that a lexicon of
millions of words can be mapped from a file, and so that hotwords can join it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from espnet_avsr.search.lexicon import Lexicon, Speller
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.search.trie import NONE

_IMPOSSIBLE = -1e4
_ROOT = 0
# The beam is a table of integers, with a row for each of these and a column for each hypothesis.
_NODE = 0  # in the trie
_TOKEN = 1  # of the last frame
_HISTORY = 2  # its words so far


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
        self._blank, self._classes, self._has_hotwords = blank, len(tokens), bool(hotwords)
        self._letters = np.array([len(token.strip("▁")) for token in tokens] + [0])
        self._letters[self._speller.separator] = 0
        self.options = options

    def search(self, log_probs: np.ndarray) -> tuple[str, tuple[int, ...], float]:
        """The best words for (T, V), their token ids and their score."""
        histories = _Histories(self._lexicon)
        beam, scores = np.array([[_ROOT], [self._speller.separator], [0]]), np.zeros(1)
        for frame in self._frames(log_probs):
            beam, scores = self._prune(*self._expand(beam, scores, frame, histories))
        if (complete := beam[_NODE] == _ROOT).any():
            beam, scores = beam[:, complete], scores[complete]
        scores += self.options.lm_weight * np.array([histories.end_score(each) for each in beam[_HISTORY].tolist()])
        words = histories.words(int(beam[_HISTORY, scores.argmax()]))
        text = " ".join(self._lexicon.text(entry) for entry, _ in words).lower()
        ids = [token for _, node in words for token in self._lexicon.trie.spelling(node, self._speller.size)]
        return text, tuple(token for token in ids[:-1] if token != self._classes), float(scores.max())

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
        self, beam: np.ndarray, scores: np.ndarray, frame: np.ndarray, histories: "_Histories"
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

        # Asking the language model takes most of the time, so it is asked only about words that could stay in the beam.
        lowest = max(lowest, new_scores[-1].max(initial=-np.inf) - options.beam_threshold)
        entries = np.where(grown_scores + options.word_score >= lowest, trie.first_entry[children], NONE)
        while (ends := entries != NONE).any():
            grown, grown_scores, entries = grown[:, ends], grown_scores[ends], entries[ends]
            ended = grown.copy()
            ended[_HISTORY], lm_scores = histories.after(grown[_HISTORY], entries, grown[_NODE])
            ended[_NODE] = _ROOT
            columns.append(ended)
            new_scores.append(grown_scores + options.lm_weight * lm_scores + options.word_score)
            entries = trie.next_entry[entries]
        return np.hstack(columns), np.concatenate(new_scores)

    def _prune(self, beam: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the hypotheses with the same words and the same place in the trie, only the best one stays."""
        close = np.flatnonzero(scores >= scores.max() - self.options.beam_threshold)
        close = close[np.argsort(-scores[close])]
        node, token, history = beam[:, close]
        states = (history * len(self._lexicon.trie.keys) + node) * 2 + (token == self._blank)
        kept = close[np.sort(np.unique(states, return_index=True)[1])[: self.options.beam_size]]
        return beam[:, kept], scores[kept]


class _Histories:
    """The word sequences that the search of one utterance has tried, by number. Number 0 is the empty one."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._lm_states: list[Any] = [lexicon.lm.start(False)]
        self._last_words = [(NONE, NONE, NONE)]  # the history before the last word, and that word's entry and node
        self._known: dict[tuple[int, int, int], tuple[int, float]] = {}

    def after(self, histories: np.ndarray, entries: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each history with one more word, and that word's log10 probability."""
        steps = zip(histories.tolist(), entries.tolist(), nodes.tolist(), strict=True)
        words = self._lexicon.word_ids(entries).tolist()
        found = [self._known.get(step) or self._add(step, word) for step, word in zip(steps, words, strict=True)]
        longer_histories, scores = zip(*found, strict=True)
        return np.array(longer_histories), np.array(scores)

    def end_score(self, history: int) -> float:
        return self._lexicon.lm.finish(self._lm_states[history])[1]

    def words(self, history: int) -> list[tuple[int, int]]:
        """The entry and the trie node of each word."""
        words = []
        while history:
            history, entry, node = self._last_words[history]
            words.append((entry, node))
        return words[::-1]

    def _add(self, step: tuple[int, int, int], word: int) -> tuple[int, float]:
        history, entry, _ = step
        if word == NONE:
            state, score = self._lexicon.score_hotword(self._lm_states[history], entry)
        else:
            state, score = self._lexicon.lm.score(self._lm_states[history], word)
        result = self._known[step] = (len(self._lm_states), score)
        self._lm_states.append(state)
        self._last_words.append(step)
        return result

"""Matching an untimed text to a recogniser's words, letter by letter.

Anchors divide both into short blocks. In each block, dynamic programming finds the best alignment that may skip text
that was not said and speech that was not written. Comparing letters lets it work with a recogniser that gets most
words wrong. Time and memory are linear in the length.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from espnet_avsr.align.text_anchors import Anchor, find_anchors

SAME = "="
CHANGED = "x"
ONLY_WRITTEN = "-"
ONLY_RECOGNISED = "+"

# A letter that agrees gains this much, and any edit loses as much. So text is matched if over half of it agrees.
_LETTER_SCORE = 2
# What it costs to start or end a skip: at a sentence's end or a pause, at a comma, and anywhere else.
AT_BREAK = 1
AT_COMMA = 3
INSIDE_PHRASE = 5
_IMPOSSIBLE = 1 << 24

_BLOCK_WORDS = 80
_MAX_BLOCK_LETTERS = 3000  # of a longer stretch with no anchor, only the two ends are searched
_STAND_IN_LETTERS = 64


@dataclass(frozen=True)
class Token:
    """A word in its normalised spelling, and the cost of starting or ending a skip just before it."""

    letters: str
    skip_cost: int = INSIDE_PHRASE


@dataclass(frozen=True)
class Match:
    """The fewest whole words that go together. Either range may be empty.

    `edits` has a sign for each step of their alignment, spaces included. It is empty if the words were skipped.
    """

    written: range
    recognised: range
    edits: str = ""

    @property
    def skipped(self) -> bool:
        return not self.edits

    @property
    def errors(self) -> int:
        return len(self.edits) - self.edits.count(SAME)

    @property
    def is_similar(self) -> bool:
        """Whether the words are mostly the same, as when one is misspelled."""
        return self.errors < len(self.edits) / 2


def match_text(written: Sequence[Token], recognised: Sequence[Token]) -> list[Match]:
    """Matches that cover both sequences, in order."""
    anchors = find_anchors([token.letters for token in written], [token.letters for token in recognised])
    corners = _thinned([(0, 0), *anchors, (len(written), len(recognised))])
    matches: list[Match] = []
    for first, last in pairwise(corners):
        text = _Letters.of(written, range(first[0], last[0]), stand_in="\x01")
        speech = _Letters.of(recognised, range(first[1], last[1]), stand_in="\x02")
        for match in reversed(list(_Alignment(text, speech).matches_from_the_end())):
            if matches and match.skipped and matches[-1].skipped:
                before = matches.pop()
                match = Match(
                    range(before.written.start, match.written.stop),
                    range(before.recognised.start, match.recognised.stop),
                )
            matches.append(match)
    return matches


def _thinned(anchors: list[Anchor]) -> list[Anchor]:
    """The alignment must pass through each anchor that is kept, so keep no more than are needed."""
    kept = anchors[:1]
    for anchor, following in pairwise(anchors[1:]):
        if max(following[0] - kept[-1][0], following[1] - kept[-1][1]) > _BLOCK_WORDS:
            kept.append(anchor)
    return [*kept, anchors[-1]]


@dataclass(frozen=True)
class _Letters:
    """One side of a block. A position lies between two letters; `words` has those at which a word starts."""

    codes: np.ndarray
    skip_costs: np.ndarray
    words: dict[int, int]

    @classmethod
    def of(cls, tokens: Sequence[Token], block: range, stand_in: str) -> "_Letters":
        """The middle of a block that is too long becomes one word of `stand_in`, which matches nothing."""
        total = sum(len(tokens[number].letters) + 1 for number in block)
        parts: list[str] = []
        words: dict[int, int] = {}
        length = 0
        read = 0
        for number in block:
            letters = f"{tokens[number].letters} "
            in_the_middle = read + len(letters) > _MAX_BLOCK_LETTERS / 2 and read < total - _MAX_BLOCK_LETTERS / 2
            read += len(letters)
            if in_the_middle and total > _MAX_BLOCK_LETTERS:
                if parts and parts[-1][0] == stand_in:
                    continue
                letters = stand_in * _STAND_IN_LETTERS
            words[length] = number
            parts.append(letters)
            length += len(letters)
        words[length] = block.stop
        skip_costs = np.full(length + 1, _IMPOSSIBLE, np.int32)
        for position, number in words.items():
            skip_costs[position] = tokens[number].skip_cost if 0 < number < len(tokens) else AT_BREAK
        return cls(np.array([ord(letter) for letter in "".join(parts)], np.int32), skip_costs, words)


class _Alignment:
    """Needleman-Wunsch with one more state, in which any amount of text and of speech passes for free.

    Rows are positions in the speech, and columns are positions in the text.
    """

    def __init__(self, text: _Letters, speech: _Letters) -> None:
        self._text = text
        self._speech = speech
        columns = len(text.codes) + 1
        self._scores = np.empty((len(speech.codes) + 1, columns), np.int32)
        self._skip_scores: dict[int, np.ndarray] = {}  # for the rows at which a word starts
        ramp = _LETTER_SCORE * np.arange(columns, dtype=np.int32)

        def with_only_written(row: np.ndarray) -> np.ndarray:
            return np.maximum.accumulate(row + ramp) - ramp

        gains = {code: np.where(text.codes == code, _LETTER_SCORE, -_LETTER_SCORE) for code in set(speech.codes)}
        row = -ramp
        skipping = np.full(columns, -_IMPOSSIBLE, np.int32)
        for number in range(len(self._scores)):
            if number:
                diagonal = row[:-1] + gains[speech.codes[number - 1]]
                row = row - _LETTER_SCORE
                row[1:] = np.maximum(row[1:], diagonal)
                row = with_only_written(row)
            if number in speech.words:
                costs = text.skip_costs + speech.skip_costs[number]
                skipping = np.maximum(skipping, np.maximum.accumulate(row - costs))
                self._skip_scores[number] = skipping
                row = with_only_written(np.maximum(row, skipping - costs))
            self._scores[number] = row

    def matches_from_the_end(self) -> Iterator[Match]:
        row = len(self._speech.codes)
        column = len(self._text.codes)
        end = (self._text.words[column], self._speech.words[row])
        edits = ""
        while row or column:
            row, column, edit = self._step_back(row, column)
            edits = edit + edits
            if row in self._speech.words and column in self._text.words:
                start = (self._text.words[column], self._speech.words[row])
                yield Match(range(start[0], end[0]), range(start[1], end[1]), edits)
                end = start
                edits = ""

    def _step_back(self, row: int, column: int) -> tuple[int, int, str]:
        """In a tie an unmatched letter comes first, which makes a missing word a match of its own."""
        scores = self._scores
        score = scores[row, column]
        if column and score == scores[row, column - 1] - _LETTER_SCORE:
            return row, column - 1, ONLY_WRITTEN
        if row and score == scores[row - 1, column] - _LETTER_SCORE:
            return row - 1, column, ONLY_RECOGNISED
        if row and column:
            same = self._speech.codes[row - 1] == self._text.codes[column - 1]
            if score == scores[row - 1, column - 1] + (_LETTER_SCORE if same else -_LETTER_SCORE):
                return row - 1, column - 1, SAME if same else CHANGED
        return *self._start_of_skip(row, column), ""

    def _start_of_skip(self, row: int, column: int) -> tuple[int, int]:
        score = self._skip_scores[row][column]
        first_row = next(number for number, scores in self._skip_scores.items() if scores[column] == score)
        costs = self._text.skip_costs + self._speech.skip_costs[first_row]
        return first_row, int(np.argmax(self._scores[first_row] - costs == score))

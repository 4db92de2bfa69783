"""Telling Whisper's loops from speech that really repeats.

In a real repeat the decoder's attention moves on through the sound, copy after copy. In a loop it stands still.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

_LONGEST_PHRASE_TOKENS = 60
_MIN_REPEATED_TOKENS = 5  # fewer, as in "that that" or "1000", are never taken for a loop
ALARM_REPEATED_TOKENS = 16
# The least that attention moves from one copy to the next, in frames of 20 ms. Fast speech takes three a token.
_MIN_FRAMES_PER_TOKEN = 1.0
_MIN_FRAMES_PER_COPY = 3.0


@dataclass(frozen=True)
class Repeat:
    """The tokens from `start` to `stop` are copies of a phrase of `period` tokens. The last copy may be cut short."""

    start: int
    stop: int
    period: int

    @property
    def repeated_tokens(self) -> int:
        return self.stop - self.start - self.period


def may_be_looping(tokens: Sequence[int]) -> bool:
    """Whether the tokens end in enough copies of a phrase to be worth a look at the attention."""
    for period in range(1, min(_LONGEST_PHRASE_TOKENS, len(tokens) // 3) + 1):
        repeated = max(2 * period, ALARM_REPEATED_TOKENS)
        if tokens[-1] == tokens[-1 - period] and tokens[-repeated:] == tokens[-repeated - period : -period]:
            return True
    return False


def find_repeats(tokens: Sequence[int]) -> list[Repeat]:
    return [
        repeat
        for period in range(1, min(_LONGEST_PHRASE_TOKENS, len(tokens) // 2) + 1)
        for repeat in _repeats_of(np.array(tokens), period)
        if repeat.repeated_tokens >= max(period, _MIN_REPEATED_TOKENS)
    ]


def first_false_copy(repeats: Sequence[Repeat], focus: np.ndarray) -> int | None:
    """The token at which the first loop begins, if there is one. `focus` is the frame that each token attends to."""
    found = []
    for repeat in repeats:
        period = repeat.period
        for copy in range(repeat.start + period, repeat.stop - period + 1, period):
            advance = np.mean(focus[copy : copy + period] - focus[copy - period : copy])
            if advance < max(_MIN_FRAMES_PER_TOKEN * period, _MIN_FRAMES_PER_COPY):
                found.append(copy)
                break
    return min(found, default=None)


def first_stalled_token(focus: np.ndarray) -> int:
    """For a text that never ends and yet has no exact repeats: the token after the one at which attention stopped."""
    stopped_at = np.median(focus[-ALARM_REPEATED_TOKENS:])
    return int((focus >= stopped_at).argmax()) + 1


def _repeats_of(tokens: np.ndarray, period: int) -> Iterator[Repeat]:
    same = np.concatenate([[False], tokens[period:] == tokens[:-period], [False]])
    for start, stop in np.flatnonzero(np.diff(same)).reshape(-1, 2).tolist():
        yield Repeat(start, stop + period, period)

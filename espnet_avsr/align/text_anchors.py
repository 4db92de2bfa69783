"""Finding places where a long text and a recogniser's words surely agree.

Both are strings in which each word ends with a space. The work grows as n log n with their length.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

type Anchor = tuple[int, int]  # the index of a written word, and of a recognised word

_SEED_LETTERS = (24, 12, 6)  # long seeds tell repeated phrases apart, and short ones survive a poor recogniser
_MAX_OCCURRENCES = 8  # of one seed in the text, that are tried for one recognised word
_CONTEXT_LETTERS = 32
_MAX_CONTEXT_ERRORS = 16  # unrelated sentences differ in about 25 of 32 letters


def find_anchors(written: Sequence[str], recognised: Sequence[str]) -> list[Anchor]:
    """The longest chain of pairs of words, rising in both sequences, whose surroundings are alike on both sides."""
    return _longest_chain(list(_candidates(written, recognised)))


def _candidates(written: Sequence[str], recognised: Sequence[str]) -> Iterator[Anchor]:
    """By recognised word, and for each from the last written word to the first."""
    text, text_starts = _joined(written)
    speech, speech_starts = _joined(recognised)
    in_text = _seeds(text, text_starts)
    in_speech = _seeds(speech, speech_starts)
    for word, start in enumerate(speech_starts):
        seeds = (speech[start : start + length] for length in _SEED_LETTERS)
        seed = next((seed for seed in seeds if seed in in_text), None)
        if seed is None:
            continue
        # Of a common seed, try the occurrences that are about as far through the text as this one is through speech.
        occurrences = in_text[seed]
        middle = bisect_left(in_speech[seed], word) * len(occurrences) // len(in_speech[seed])
        first = max(0, min(middle - _MAX_OCCURRENCES // 2, len(occurrences) - _MAX_OCCURRENCES))
        tried = occurrences[first : first + _MAX_OCCURRENCES]
        errors = [_context_errors(text, text_starts[each], speech, start) for each in tried]
        if (fewest := min(errors)) <= _MAX_CONTEXT_ERRORS:
            yield from reversed([(each, word) for each, count in zip(tried, errors, strict=True) if count == fewest])


def _joined(words: Sequence[str]) -> tuple[str, list[int]]:
    """One string, and where each word starts in it."""
    starts = []
    position = 0
    for word in words:
        starts.append(position)
        position += len(word) + 1
    return "".join(f"{word} " for word in words), starts


def _seeds(string: str, starts: Sequence[int]) -> dict[str, list[int]]:
    """For each run of letters that starts a word, the words that it starts."""
    words = defaultdict(list)
    for word, start in enumerate(starts):
        for seed in {string[start : start + length] for length in _SEED_LETTERS}:
            words[seed].append(word)
    return words


def _context_errors(text: str, in_text: int, speech: str, in_speech: int) -> int:
    """The edit distance before the two places or after them, whichever is larger."""
    if min(in_text, in_speech, len(text) - in_text, len(speech) - in_speech) < _CONTEXT_LETTERS:
        return _CONTEXT_LETTERS
    return max(
        Levenshtein.distance(
            text[in_text + offset : in_text + offset + _CONTEXT_LETTERS],
            speech[in_speech + offset : in_speech + offset + _CONTEXT_LETTERS],
        )
        for offset in (-_CONTEXT_LETTERS, 0)
    )


def _longest_chain(candidates: Sequence[Anchor]) -> list[Anchor]:
    """The longest subsequence whose written words rise, by patience sorting."""
    last_words: list[int] = []  # for each length, the lowest written word at which a chain of that length ends
    last_candidates: list[int] = []
    previous: list[int] = []
    for number, (word, _) in enumerate(candidates):
        length = bisect_left(last_words, word)
        previous.append(last_candidates[length - 1] if length else -1)
        last_words[length : length + 1] = [word]
        last_candidates[length : length + 1] = [number]
    chain = []
    number = last_candidates[-1] if candidates else -1
    while number >= 0:
        chain.append(candidates[number])
        number = previous[number]
    return chain[::-1]

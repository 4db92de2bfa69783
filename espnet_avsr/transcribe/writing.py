"""From spoken words to written ones, which keep their times."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

from espnet_avsr.search.interface import Word
from espnet_avsr.text.capitals import without_stray_capitals
from espnet_avsr.text.inverse import DIGIT_LANGUAGES, written_forms
from espnet_avsr.transcribe.transcript import Segment

if TYPE_CHECKING:
    from espnet_avsr.punctuation.punctuator import Punctuator


def joined(segments: Sequence[Segment]) -> list[Segment]:
    """Mends the joins between segments. Whisper starts each with a capital, even in the middle of a sentence."""
    starts = set(accumulate(len(segment.words) for segment in segments))
    return _with_texts(segments, without_stray_capitals(_texts(segments), starts))


def punctuated(segments: Sequence[Segment], punctuator: "Punctuator") -> list[Segment]:
    """The segments are punctuated as one running text, since a sentence may go on after a pause."""
    (texts,) = punctuator.punctuate([_texts(segments)])
    return _with_texts(segments, texts)


def with_digits(segment: Segment, lang: str) -> Segment:
    """A number becomes one word, with the lowest confidence of the words that it replaces."""
    if lang not in DIGIT_LANGUAGES:  # Whisper has found a segment in another language
        return segment
    words = []
    for start, stop, text in written_forms(_texts([segment]), lang):
        spoken = segment.words[start:stop]
        words.append(Word(text, spoken[0].start, spoken[-1].end, min(word.confidence for word in spoken)))
    return _with_words(segment, words)


def _texts(segments: Sequence[Segment]) -> list[str]:
    return [word.text for segment in segments for word in segment.words]


def _with_texts(segments: Sequence[Segment], texts: Sequence[str]) -> list[Segment]:
    """`texts` has one item for each word of all the segments."""
    remaining = iter(texts)
    return [_with_words(each, [replace(word, text=next(remaining)) for word in each.words]) for each in segments]


def _with_words(segment: Segment, words: Sequence[Word]) -> Segment:
    return replace(segment, text=" ".join(word.text for word in words), words=tuple(words))

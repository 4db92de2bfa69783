"""From spoken words to written ones, which keep their times."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from espnet_avsr.search.interface import Word
from espnet_avsr.text.inverse import written_forms
from espnet_avsr.transcribe.transcript import Segment

if TYPE_CHECKING:
    from espnet_avsr.punctuation.punctuator import Punctuator


def punctuated(segments: Sequence[Segment], punctuator: "Punctuator") -> list[Segment]:
    """As one running text, since a sentence may go on after a pause."""
    texts = iter(punctuator.punctuate([[word.text for segment in segments for word in segment.words]])[0])
    return [
        _of(
            segment, [replace(w, text=t) for w, t in zip(segment.words, islice(texts, len(segment.words)), strict=True)]
        )
        for segment in segments
    ]


def with_digits(segment: Segment, lang: str) -> Segment:
    """A number is one word, as doubtful as its most doubtful part."""
    spoken = segment.words
    words = [
        Word(text, spoken[start].start, spoken[stop - 1].end, min(word.confidence for word in spoken[start:stop]))
        for start, stop, text in written_forms([word.text for word in spoken], lang)
    ]
    return _of(segment, words)


def _of(segment: Segment, words: Sequence[Word]) -> Segment:
    return replace(segment, text=" ".join(word.text for word in words), words=tuple(words))

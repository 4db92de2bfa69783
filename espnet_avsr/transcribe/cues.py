"""Grouping words into captions."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from espnet_avsr.search.interface import Word

LINE, LINES, LONGEST = 42, 2, 7.0  # characters, lines and seconds
_PAUSE = 0.6  # seconds that always end a caption
_LEAD, _LINGER, _SHORTEST = 0.1, 0.3, 1.0  # seconds before the first word, after the last, and in all, if there is room


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    words: Sequence[Word]

    @property
    def lines(self) -> list[str]:
        return _lines(self.words)


def cues_of(words: Sequence[Word], duration: float) -> list[Cue]:
    groups, cues = list(_groups(words)), list[Cue]()
    for number, group in enumerate(groups):
        first, last = group[0].start, group[-1].end
        start = max(first - _LEAD, cues[-1].end if cues else 0.0, min(first, last - LONGEST))
        following = groups[number + 1][0].start if number + 1 < len(groups) else duration + _LEAD
        room = max(last, following - _LEAD)
        end = min(max(last + _LINGER, start + _SHORTEST), room, start + LONGEST)
        cues.append(Cue(round(start, 3), round(max(end, start + 0.001), 3), group))
    return cues


def _groups(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """A pause or a sentence's end closes a caption. One that is full breaks at the best place in its second half."""

    def gap(stop: int) -> float:
        return words[stop].start - words[stop - 1].end + {",": 0.2}.get(words[stop - 1].text[-1], 0)

    start = 0
    while start < len(words):
        stop = start + 1
        while stop < len(words) and gap(stop) < _PAUSE and words[stop - 1].text[-1] not in ".?!":
            if len(_lines(words[start : stop + 1])) > LINES or words[stop].end - words[start].start > LONGEST:
                stop = max(range(stop, (start + stop) // 2, -1), key=lambda place: round(gap(place), 1))
                break
            stop += 1
        yield words[start:stop]
        start = stop


def _lines(words: Sequence[Word]) -> list[str]:
    """As few lines as will do, of about one length."""
    text = " ".join(word.text for word in words)
    fewest = textwrap.wrap(text, LINE, break_on_hyphens=False)
    widths = range(max(len(text) // 2, *(len(word.text) for word in words)), LINE) if len(fewest) == LINES else ()
    return next(
        (own for width in widths if len(own := textwrap.wrap(text, width, break_on_hyphens=False)) == LINES), fewest
    )

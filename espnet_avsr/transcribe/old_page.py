"""Where the caption editor of version 0.2 kept its edits in the browser, so that today's editor can take them over.

It stored each edit by the caption's number, under a hash of the captions' times. So this is a frozen copy of how that
version grouped words into captions. Do not change it when cues.py changes.
"""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from espnet_avsr.io.digest import digest
from espnet_avsr.search.interface import Word
from espnet_avsr.transcribe.transcript import Transcript

_LINE_CHARACTERS = 42
_MAX_LINES = 2
_MAX_SECONDS = 7.0
_WANTED_SECONDS = 1.0
_PAUSE_SECONDS = 0.6
_COMMA_SECONDS = 0.2
_LEAD_IN_SECONDS = 0.1
_LEAD_OUT_SECONDS = 0.3


def describe_old_page(transcript: Transcript, file: Path) -> dict[str, Any]:
    """The storage key that version 0.2 would use for this transcript, and the number of words in each caption."""
    groups = list(_word_groups(transcript.words))
    times: list[tuple[float, float]] = []
    for number, group in enumerate(groups):
        first, last = group[0].start, group[-1].end
        is_last_group = number + 1 == len(groups)
        next_start = transcript.duration + _LEAD_IN_SECONDS if is_last_group else groups[number + 1][0].start
        start = max(first - _LEAD_IN_SECONDS, times[-1][1] if times else 0.0, min(first, last - _MAX_SECONDS))
        latest_end = min(max(last, next_start - _LEAD_IN_SECONDS), start + _MAX_SECONDS)
        end = min(max(last + _LEAD_OUT_SECONDS, start + _WANTED_SECONDS), latest_end)
        times.append((round(start, 3), round(max(end, start + 0.001), 3)))
    return {
        "key": digest(file.name, times, transcript.text),
        "wordCounts": [sum(len(word.text.split()) for word in group) for group in groups],
    }


def _word_groups(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    def pause_before(index: int) -> float:
        bonus = _COMMA_SECONDS if words[index - 1].text.endswith(",") else 0
        return words[index].start - words[index - 1].end + bonus

    start = 0
    while start < len(words):
        stop = start + 1
        while stop < len(words) and pause_before(stop) < _PAUSE_SECONDS and words[stop - 1].text[-1] not in ".?!":
            text = " ".join(word.text for word in words[start : stop + 1])
            lines = textwrap.wrap(text, _LINE_CHARACTERS, break_on_hyphens=False)
            if len(lines) > _MAX_LINES or words[stop].end - words[start].start > _MAX_SECONDS:
                stop = max(range(stop, (start + stop) // 2, -1), key=lambda index: round(pause_before(index), 1))
                break
            stop += 1
        yield words[start:stop]
        start = stop

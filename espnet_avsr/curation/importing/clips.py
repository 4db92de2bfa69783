"""The records of an import, and the joining of phrases into clips. Times are in seconds on the recording's clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from espnet_avsr.media.source import FaceBox

_LONG_PAUSE_SECONDS = 0.8  # always ends a clip
_MIN_SENTENCE_SECONDS = 1.5  # a shorter sentence joins the next one
_PREFERRED_MAX_SECONDS = 15.0
_MAX_OVERLAP_SECONDS = 0.5


@dataclass(frozen=True)
class PlannedClip:
    """Speech whose words are sure. `speaker` is a label at first, and in the end the name of a folder.

    `pause_before` is None if the clip must not be joined to the one before, as when something was left out between.
    `faces` say where the speaker is in the picture, and are empty for a voice-over. None keeps the whole picture.
    """

    start: float
    end: float
    text: str
    speaker: str | None = None
    machine_made: bool = False
    pause_before: float | None = None
    ends_sentence: bool = False
    faces: tuple[FaceBox, ...] | None = None


@dataclass(frozen=True)
class Omission:
    """Something that was left out: a span of the recording, a line of the text, or both."""

    reason: str
    start: float | None = None
    end: float | None = None
    line: int | None = None
    text: str = ""

    @classmethod
    def of(cls, clip: PlannedClip, reason: str) -> "Omission":
        return cls(reason, clip.start, clip.end, None, clip.text)


def overlap_too_much(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """Whether so much of the span `first` lies in `second` that it must hold some of its words."""
    shared = min(first[1], second[1]) - max(first[0], second[0])
    return shared > min(_MAX_OVERLAP_SECONDS, (first[1] - first[0]) / 2)


def joined(phrases: Sequence[PlannedClip]) -> list[PlannedClip]:
    """Clips of about a sentence. One never spans a long pause, a change of speaker or anything that was left out."""
    runs: list[list[PlannedClip]] = []
    for phrase in phrases:
        if runs and _continues(runs[-1], phrase):
            runs[-1].append(phrase)
        else:
            runs.append([phrase])
    return [_as_one(part) for run in runs for part in _short_enough(run)]


def _continues(run: list[PlannedClip], phrase: PlannedClip) -> bool:
    last = run[-1]
    if phrase.pause_before is None or phrase.pause_before >= _LONG_PAUSE_SECONDS or phrase.speaker != last.speaker:
        return False
    if phrase.start > last.end + phrase.pause_before:  # the phrase between them was left out
        return False
    return not last.ends_sentence or last.end - run[0].start < _MIN_SENTENCE_SECONDS


def _short_enough(run: list[PlannedClip]) -> Iterator[list[PlannedClip]]:
    """Cuts a long run at the longest pause that leaves its first part short enough."""
    first = 0
    while first < len(run) - 1 and run[-1].end - run[first].start > _PREFERRED_MAX_SECONDS:
        last = first + 1
        while last < len(run) - 1 and run[last].end - run[first].start <= _PREFERRED_MAX_SECONDS:
            last += 1
        cut = max(range(last, first, -1), key=lambda number: run[number].pause_before or 0)
        yield run[first:cut]
        first = cut
    yield run[first:]


def _as_one(phrases: list[PlannedClip]) -> PlannedClip:
    return replace(phrases[0], end=phrases[-1].end, text=" ".join(phrase.text for phrase in phrases))

"""Groups a transcript's words into captions, and gives each caption its time on the screen."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, starmap

from espnet_avsr.search.interface import Word
from espnet_avsr.text.sentence_ends import ends_sentence, is_abbreviation, is_title
from espnet_avsr.transcribe.transcript import Transcript

MAX_LINE_CHARACTERS = 42
MAX_LINES = 2
MAX_CUE_SECONDS = 7.0
MIN_CUE_SECONDS = 0.7

_PREFERRED_MIN_CUE_SECONDS = 1.0  # if there is room
_LEAD_SECONDS = 0.1  # a caption appears this long before its first word
_LINGER_SECONDS = 0.3  # and stays this long after its last
_PAUSE_SECONDS = 0.6  # a pause this long ends a caption
_PAUSE_AFTER_TITLE_SECONDS = 2.0  # but after "Mr." it takes this long
_COMMA_SECONDS = 0.2  # a comma counts as so much pause
_MIN_WORDS_AFTER_BREAK = 3  # so that a sentence's last word gets no caption of its own
_NO_BREAK_SPACE = "\u00a0"


@dataclass(frozen=True)
class Cue:
    """A caption. Its times are in seconds."""

    start: float
    end: float
    words: Sequence[Word]
    speaker: str | None = None

    @property
    def lines(self) -> list[str]:
        return _lines(self.words)


@dataclass(frozen=True)
class _Group:
    """A caption's words before it is given a time."""

    words: Sequence[Word]
    speaker: str | None

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end


def cues_of(transcript: Transcript) -> list[Cue]:
    """The captions in order. Each has one speaker and lasts MIN_CUE_SECONDS or more, and no two overlap."""
    groups = []
    for speaker, segments in groupby(transcript.segments, key=lambda segment: segment.speaker):
        words = [word for segment in segments for word in segment.words]
        groups += [_Group(part, speaker) for part in _split(words)]
    groups.sort(key=lambda group: group.start)  # speakers on two channels can talk at once
    groups = _join_short_groups(groups, transcript.duration)
    starts = _start_times(groups, transcript.duration)
    cues = []
    for number, (group, start) in enumerate(zip(groups, starts, strict=True)):
        latest_end = starts[number + 1] if number + 1 < len(groups) else transcript.duration
        wanted_end = max(group.end + _LINGER_SECONDS, start + _PREFERRED_MIN_CUE_SECONDS)
        end = max(min(wanted_end, latest_end, start + MAX_CUE_SECONDS), start + MIN_CUE_SECONDS)
        cues.append(Cue(start, round(end, 3), group.words, group.speaker))
    return cues


def _split(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """A pause or a sentence's end closes a caption. A full caption breaks at the best place in its second half."""
    start = 0
    while start < len(words):
        stop = start + 1
        while stop < len(words) and not _closes_caption(words[stop - 1], words[stop]):
            if not _fits(words[start : stop + 1]):
                stop = _best_break(words, start, stop)
                break
            stop += 1
        yield words[start:stop]
        start = stop


def _closes_caption(word: Word, following: Word) -> bool:
    if following.start < word.start:  # it is on another channel
        return True
    limit = _PAUSE_AFTER_TITLE_SECONDS if is_title(word.text) else _PAUSE_SECONDS
    return ends_sentence(word.text) or _pause(word, following) >= limit


def _best_break(words: Sequence[Word], start: int, last_stop: int) -> int:
    """Where to end a caption that can go no further than `last_stop`. Of equal places, the latest is best."""

    def quality(stop: int) -> tuple[bool, bool, bool, float]:
        in_second_half = stop > (start + last_stop) // 2
        rest = words[stop : stop + _MIN_WORDS_AFTER_BREAK]
        leaves_enough = len(rest) == _MIN_WORDS_AFTER_BREAK and not any(starmap(_closes_caption, pairwise(rest)))
        pause = round(_pause(words[stop - 1], words[stop]), 1)
        return not is_abbreviation(words[stop - 1].text), in_second_half, leaves_enough, pause

    return max(range(last_stop, start, -1), key=quality)


def _pause(word: Word, following: Word) -> float:
    return following.start - word.end + (_COMMA_SECONDS if word.text.endswith(",") else 0.0)


def _fits(words: Sequence[Word]) -> bool:
    return words[-1].end - words[0].start <= MAX_CUE_SECONDS and len(_lines(words)) <= MAX_LINES


def _join_short_groups(groups: Sequence[_Group], duration: float) -> list[_Group]:
    """Two groups share a caption if either has too little time for one of its own."""
    joined: list[_Group] = []
    for number, group in enumerate(groups):
        if joined and _can_join(previous := joined[-1], group):
            next_start = groups[number + 1].start if number + 1 < len(groups) else duration
            previous_end = joined[-2].end if len(joined) > 1 else 0.0
            if min(group.start - previous_end, next_start - previous.end) < MIN_CUE_SECONDS:
                joined[-1] = _Group([*previous.words, *group.words], group.speaker)
                continue
        joined.append(group)
    return joined


def _can_join(first: _Group, second: _Group) -> bool:
    in_order = first.words[-1].start <= second.start
    is_close = second.start - first.end < _PAUSE_SECONDS
    return first.speaker == second.speaker and in_order and is_close and _fits([*first.words, *second.words])


def _start_times(groups: Sequence[_Group], duration: float) -> list[float]:
    """When each caption appears. A short one appears early if there is silence before it, or else delays the next."""
    earliest = [0.0, *(_earliest_handover(previous, group) for previous, group in pairwise(groups))]
    starts = [duration] * (len(groups) + 1)
    for number, group in reversed(list(enumerate(groups))):
        wanted = max(group.start - _LEAD_SECONDS, min(group.start, group.end - MAX_CUE_SECONDS))
        starts[number] = max(earliest[number], min(wanted, starts[number + 1] - MIN_CUE_SECONDS))
    del starts[-1]
    for number, start in enumerate(starts):
        # Leave time for the captions that follow. Only a recording too short for them all is overrun.
        latest = duration - MIN_CUE_SECONDS * (len(starts) - number)
        after_previous = starts[number - 1] + MIN_CUE_SECONDS if number else 0.0
        starts[number] = round(max(min(start, latest), after_previous), 3)
    return starts


def _earliest_handover(previous: _Group, group: _Group) -> float:
    """A caption stays while its words are spoken. If another speaker cuts in, it stays for at least half of them."""
    return min(previous.end, max(group.start, (previous.start + previous.end) / 2))


def _lines(words: Sequence[Word]) -> list[str]:
    """As few lines as will do, of about one length. No line ends with an abbreviation that the next word can join."""
    parts = [words[0].text]
    for previous, word in pairwise(words):
        if is_abbreviation(previous.text) and len(parts[-1]) + len(word.text) < MAX_LINE_CHARACTERS:
            parts[-1] += _NO_BREAK_SPACE + word.text
        else:
            parts.append(word.text)
    text = " ".join(parts)
    lines = textwrap.wrap(text, MAX_LINE_CHARACTERS, break_on_hyphens=False)
    if len(lines) == MAX_LINES:
        for width in range(max(len(text) // MAX_LINES, *map(len, parts)), MAX_LINE_CHARACTERS):
            if len(balanced := textwrap.wrap(text, width, break_on_hyphens=False)) == MAX_LINES:
                lines = balanced
                break
    return [line.replace(_NO_BREAK_SPACE, " ") for line in lines]

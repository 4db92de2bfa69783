"""Dividing recognised words into phrases, at pauses that the sound and the words' times agree on.

A recogniser's times are rough: Whisper, for one, counts a pause as part of a word. So times are compared on a clock
that runs only during speech. On that clock a pause is a single moment, which must fall between two words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np

from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.soundtrack import open_soundtracks
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.search.interface import Word
from espnet_avsr.transcribe.pauses import runs_of
from espnet_avsr.transcribe.transcript import Segment

_MIN_VOICE_PROBABILITY = 0.35
_SILENCE_DB = -35  # relative to the recording's loud parts
_MIN_PAUSE_FRAMES = 4  # the closure of a stop consonant is shorter
_MIN_SPEECH_FRAMES = 5  # a shorter sound between two pauses is a click or a breath
_MIN_HIDDEN_PAUSE_FRAMES = 7
_MAX_HIDDEN_PAUSE_FRAMES = 30
_MARGIN_FRAMES = 8  # of pause, kept on each side of a phrase

# On the clock of speech:
_MAX_DISTANCE_SECONDS = 0.2  # from a pause to the gap between two words
_MIN_LEAD_SECONDS = 0.06  # by which the nearest gap must beat the next
_EVIDENCE_SECONDS = 0.12  # what a punctuation mark, or a real gap in the words' times, is worth

_MAX_LETTERS_PER_SECOND = 30
_SPARE_SECONDS = 0.8
_MAX_STRETCH = 1.6  # how much slower than usual a phrase may be, besides the spare seconds


@dataclass(frozen=True)
class Phrase:
    """`start` and `end` include a margin of pause. `words` are indices, and there may be none."""

    start: float
    end: float
    words: range
    pause_before: float
    speech_seconds: float


@dataclass(frozen=True)
class _Cut:
    """A pause in frames, and the index of the word after it."""

    start: int
    stop: int
    word: int


def speech_frames(recording: Path) -> np.ndarray:
    """Whether each frame holds speech, by the VAD's probability and the power."""
    with open_soundtracks(MediaFile(recording)) as (track,):
        silence = track.loud_power * 10 ** (_SILENCE_DB / 10)
        speech = (track.voice > _MIN_VOICE_PROBABILITY) & (track.power > silence)
    for start, stop in runs_of(~speech):
        if stop - start < _MIN_PAUSE_FRAMES and start > 0 and stop < len(speech):
            speech[start:stop] = True
    for start, stop in runs_of(speech):
        if stop - start < _MIN_SPEECH_FRAMES:
            speech[start:stop] = False
    return speech


def in_time_order(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """Segments from different channels can overlap. Those become one, since a clip mixes the channels."""
    merged: list[Segment] = []
    for segment in sorted(segments, key=lambda segment: segment.start):
        if merged and segment.start < merged[-1].end:
            earlier = merged.pop()
            words = tuple(sorted(earlier.words + segment.words, key=lambda word: word.start))
            segment = replace(earlier, end=max(earlier.end, segment.end), words=words)
        merged.append(segment)
    return tuple(merged)


def find_phrases(segments: Sequence[Segment], speech: np.ndarray) -> list[Phrase]:
    """Phrases that hold every word once. Speech in which no word was recognised is a phrase with no words."""
    words = [word for segment in segments for word in segment.words]
    if not words:
        return []
    frames = max(len(speech), int(np.ceil(words[-1].end * FRAME_RATE)))
    speech = _with_hidden_pauses(np.pad(speech, (0, frames - len(speech))), words)
    clock = np.r_[0, np.cumsum(speech)] / FRAME_RATE
    cuts = _with_segment_borders(_cuts_at_pauses(words, speech, clock), segments, frames)
    phrases = []
    for number in range(len(cuts) - 1):
        before, after = cuts[number], cuts[number + 1]
        own = range(before.word, after.word)
        first, last = before.stop, after.start
        if own:  # the VAD can miss a soft first or last word
            first = min(first, max(round(words[own[0]].end * FRAME_RATE) - _MIN_SPEECH_FRAMES, before.start))
            last = max(last, min(round(words[own[-1]].start * FRAME_RATE) + _MIN_SPEECH_FRAMES, after.stop))
        earliest = 0 if number == 0 else (before.start + before.stop) // 2
        latest = frames if number == len(cuts) - 2 else (after.start + after.stop) // 2
        start = max(first - _MARGIN_FRAMES, earliest) / FRAME_RATE
        end = min(last + _MARGIN_FRAMES, latest) / FRAME_RATE
        pause = (before.stop - before.start) / FRAME_RATE
        speech_seconds = float(clock[after.start] - clock[before.stop])
        if own or speech_seconds:
            phrases.append(Phrase(start, end, own, pause, speech_seconds))
    return phrases


class SpeakingRate:
    """Tells when a phrase lasts too long for its words. That shows speech which the recogniser passed over."""

    def __init__(self, phrases: Sequence[Phrase], words: Sequence[str]) -> None:
        """`words` are spelled as they are spoken."""
        seconds_per_letter = [
            phrase.speech_seconds / letters
            for phrase in phrases
            if (letters := sum(len(words[number]) for number in phrase.words))
        ]
        self._seconds_per_letter = median(seconds_per_letter or [0.0])

    def is_too_slow(self, speech_seconds: float, letters: int) -> bool:
        return speech_seconds > _MAX_STRETCH * letters * self._seconds_per_letter + _SPARE_SECONDS


def is_too_fast(seconds: float, letters: int) -> bool:
    """Whether nobody could say so many letters in that time."""
    return letters > _MAX_LETTERS_PER_SECOND * seconds


def _with_hidden_pauses(speech: np.ndarray, words: Sequence[Word]) -> np.ndarray:
    """Over music or other voices the VAD finds no pause, but the words' times still show one.

    The middle of a long gap stays speech, since it may hold words that the recogniser missed.
    """
    speech = speech.copy()
    for earlier, later in pairwise(words):
        start = round(earlier.end * FRAME_RATE)
        stop = round(later.start * FRAME_RATE)
        if stop - start >= _MIN_HIDDEN_PAUSE_FRAMES and speech[start:stop].all():
            speech[start:stop] = False
            if stop - start > _MAX_HIDDEN_PAUSE_FRAMES:
                speech[start + _MARGIN_FRAMES : stop - _MARGIN_FRAMES] = True
    return speech


def _cuts_at_pauses(words: Sequence[Word], speech: np.ndarray, clock: np.ndarray) -> list[_Cut]:
    """Gap n lies before word n. The first gap starts, and the last ends, with the recording."""
    times = np.arange(len(clock)) / FRAME_RATE
    gap_starts = np.maximum.accumulate([0.0, *(word.end for word in words)])
    gap_ends = np.maximum(gap_starts, np.maximum.accumulate([*(word.start for word in words), times[-1]]))
    starts_on_clock = np.interp(gap_starts, times, clock)
    ends_on_clock = np.interp(gap_ends, times, clock)

    def distance(gap: int, start: int, stop: int) -> float:
        away = max(starts_on_clock[gap] - clock[start], clock[start] - ends_on_clock[gap], 0.0)
        if gap in (0, len(words)) or not words[gap - 1].text[-1].isalnum():
            away -= _EVIDENCE_SECONDS
        if min(gap_ends[gap], times[stop]) - max(gap_starts[gap], times[start]) > (times[stop] - times[start]) / 2:
            away -= _EVIDENCE_SECONDS
        return float(away)

    cuts: list[_Cut] = []
    for start, stop in runs_of(~speech):
        near = range(
            np.searchsorted(ends_on_clock, clock[start] - _MAX_DISTANCE_SECONDS),
            np.searchsorted(starts_on_clock, clock[start] + _MAX_DISTANCE_SECONDS, side="right"),
        )
        ranked = sorted((distance(gap, start, stop), gap) for gap in near)
        if not ranked or (len(ranked) > 1 and ranked[1][0] - ranked[0][0] < _MIN_LEAD_SECONDS):
            continue
        gap = ranked[0][1]
        # Words that lie deep inside the pause are speech that the VAD missed, so it is no pause.
        if _words_inside(words, near, times[start], times[stop]):
            continue
        if not cuts or gap >= cuts[-1].word:
            cuts.append(_Cut(start, stop, gap))
    return cuts


def _words_inside(words: Sequence[Word], gaps: range, start: float, end: float) -> bool:
    margin = _MARGIN_FRAMES / FRAME_RATE
    inside = (word for word in words[gaps.start : gaps.stop] if start + margin < word.start and word.end < end - margin)
    return any(word.end > word.start for word in inside)


def _with_segment_borders(cuts: list[_Cut], segments: Sequence[Segment], frames: int) -> list[_Cut]:
    """No word crosses the border between two segments, so that is a place to cut even where noise hides the pause."""
    found = {cut.word for cut in cuts}
    borders = []
    word = 0
    end = 0.0
    for segment in segments:
        if word not in found:
            start, stop = sorted([round(end * FRAME_RATE), round(segment.start * FRAME_RATE)])
            borders.append(_Cut(start, stop, word))
        word += len(segment.words)
        end = segment.end
    if word not in found:
        borders.append(_Cut(min(round(end * FRAME_RATE), frames), frames, word))
    ordered: list[_Cut] = []
    for cut in sorted([*cuts, *borders], key=lambda cut: (cut.word, cut.start)):
        if not ordered or cut.start >= ordered[-1].stop:
            ordered.append(cut)
        elif cut.word == word:
            ordered.append(_Cut(ordered[-1].stop, frames, word))
    return ordered

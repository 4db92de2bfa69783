"""Where to cut a recording into segments. All times are in video frames, 25 a second."""

from bisect import bisect
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from espnet_avsr.face.mouths import MOVING_LIPS

# Silero's own thresholds: a stretch of voice reaches the first somewhere, and stays over the second.
_VOICE_PEAK = 0.5
VOICE_FLOOR = 0.35
_CLEAR_VOICE = 0.95
_MIN_MOVING_FRACTION = 0.15  # of a long stretch of voice, for the lips to be trusted with its pauses

_MIN_PAUSE_FRAMES = 8
_MIN_CLEAR_SPEECH_FRAMES = 6
_MIN_UNCLEAR_SPEECH_FRAMES = 12
_MIN_FRAMES_IN_BABBLE = 25
_MIN_WORD_FRAMES = 2  # a one-word answer is as short as a bark or a sneeze, so length cannot tell them apart
_MAX_SHORT_ANSWER_FRAMES = 20
_SHORT_ANSWER_VOICE = 0.965  # over 90% of single words reach it; the barks, cries and sneezes of ESC-10 stay below 0.95
_SHORT_ANSWER_POWER_RATIO = 10 ** (10 / 10)  # over the pauses around it
_MARGIN_FRAMES = 15
_SMOOTHING_FRAMES = 9

_CONFIDENCE_IF_UNCLEAR = 0.5  # the lips rest, and the voice is faint or never pauses, as in babble
CONFIDENCE_IF_SHORT = 0.8

type Run = tuple[int, int]  # the first frame, and the one after the last


@dataclass(frozen=True)
class Cut:
    """A segment. If it may be noise, its words are kept only if their mean confidence is `min_confidence` or more."""

    start: int
    stop: int
    min_confidence: float = 0.0


def cut(voice: np.ndarray, lips: np.ndarray, masked: np.ndarray, longest: int, longest_pause: int) -> list[Cut]:
    """Segments of at most `longest` frames that hold all the speech, each with some of the pause around it.

    `voice` is the VAD's probability, and `lips` is their movement. Moving lips count as speech where the sound is
    `masked`: missing, or loud enough to hide speech. Speech is joined over pauses of up to `longest_pause` frames.
    """
    longest_speech = max(longest - 2 * _MARGIN_FRAMES, longest * 9 // 10)
    movement = smoothed(lips)
    moving = movement > MOVING_LIPS
    activity = smoothed(voice) + np.minimum(movement / MOVING_LIPS, 2)
    voice_runs = [(a, b) for a, b in runs_of(voice > VOICE_FLOOR) if voice[a:b].max() > _VOICE_PEAK]
    voiced = _flags([(a, b) for a, b in voice_runs if _is_long_enough(voice[a:b])], len(voice))

    active = voiced | (moving & masked)
    in_babble = np.zeros(len(voice), bool)
    for start, stop in _speech_runs(active):
        if stop - start > longest and moving[start:stop].mean() > _MIN_MOVING_FRACTION:
            active[start:stop] = moving[start:stop]  # the voice never pauses, so the lips know the pauses better
            in_babble[start:stop] = voice[start:stop] > VOICE_FLOOR
    parts = [part for run in _speech_runs(active) for part in _split(run, longest_speech, activity)]
    speech = _joined(parts, longest_pause, longest_speech)

    # Short sounds that no segment holds get segments of their own.
    covered = _flags(_with_margins(speech, longest, len(voice)), len(voice))
    short = [(a, b) for a, b in voice_runs if b - a >= _MIN_WORD_FRAMES and not (voiced[a] or covered[a:b].all())]
    short = runs_of(_flags(short, len(voice)) & ~_flags(speech, len(voice)))
    runs = sorted(speech + _joined_short_sounds(short, speech, longest_speech))

    cuts = []
    for run, (start, stop) in zip(runs, _with_margins(runs, longest, len(voice)), strict=True):
        is_clear = (voice[start:stop] > _CLEAR_VOICE).sum() >= _MIN_PAUSE_FRAMES
        is_twitch = in_babble[run[0]] and run[1] - run[0] < _MIN_FRAMES_IN_BABBLE  # such as a breath or a smile
        if run not in speech:
            cuts.append(Cut(start, stop, CONFIDENCE_IF_SHORT))
        elif (is_clear or moving[start:stop].any()) and not is_twitch:
            cuts.append(Cut(start, stop))
        else:
            cuts.append(Cut(start, stop, _CONFIDENCE_IF_UNCLEAR))

    # What is left is a voice that went on while the lips rested.
    for start, stop in runs_of(voiced & ~_flags([(each.start, each.stop) for each in cuts], len(voice))):
        if stop - start >= _MIN_PAUSE_FRAMES:
            cuts += [Cut(*part, _CONFIDENCE_IF_UNCLEAR) for part in _split((start, stop), longest, activity)]
    return sorted(cuts, key=lambda each: each.start)


def is_short_answer(voice: np.ndarray, power: np.ndarray) -> bool:
    """Whether a segment is a word or two between pauses. A recogniser is often unsure of these, for lack of context."""
    is_voiced = voice > VOICE_FLOOR
    if is_voiced.all() or is_voiced.sum() > _MAX_SHORT_ANSWER_FRAMES or voice.max() < _SHORT_ANSWER_VOICE:
        return False
    return bool(power[is_voiced].max() > _SHORT_ANSWER_POWER_RATIO * np.median(power[~is_voiced]))


def smoothed(values: np.ndarray) -> np.ndarray:
    """A moving average over about a third of a second."""
    window = np.full(_SMOOTHING_FRAMES, 1 / _SMOOTHING_FRAMES)
    return np.convolve(np.pad(values, _SMOOTHING_FRAMES // 2), window)[_SMOOTHING_FRAMES - 1 :][: len(values)]


def runs_of(flags: np.ndarray) -> list[Run]:
    """The stretches in which `flags` is true."""
    edges = np.flatnonzero(np.diff(np.r_[False, flags, False]))
    return [(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def bridged(runs: list[Run], longest_gap: int) -> list[Run]:
    """Runs that are at most `longest_gap` frames apart become one."""
    return _joined(runs, longest_gap, np.inf)


def _flags(runs: list[Run], frames: int) -> np.ndarray:
    flags = np.zeros(frames, bool)
    for start, stop in runs:
        flags[start:stop] = True
    return flags


def _is_long_enough(voice: np.ndarray) -> bool:
    return len(voice) >= (_MIN_CLEAR_SPEECH_FRAMES if voice.max() > _CLEAR_VOICE else _MIN_UNCLEAR_SPEECH_FRAMES)


def _speech_runs(active: np.ndarray) -> list[Run]:
    """Runs with no real pause in them, without clicks."""
    runs = bridged(runs_of(active), _MIN_PAUSE_FRAMES - 1)
    return [(start, stop) for start, stop in runs if stop - start >= _MIN_CLEAR_SPEECH_FRAMES]


def _joined(runs: list[Run], longest_gap: int, longest: float) -> list[Run]:
    joined: list[Run] = []
    for start, stop in runs:
        if joined and start - joined[-1][1] <= longest_gap and stop - joined[-1][0] <= longest:
            joined[-1] = (joined[-1][0], stop)
        else:
            joined.append((start, stop))
    return joined


def _joined_short_sounds(short: list[Run], speech: list[Run], longest: int) -> list[Run]:
    """The syllables of one word become one run, but never across other speech."""
    speech_starts = [start for start, _ in speech]
    between_speech = groupby(short, key=lambda run: bisect(speech_starts, run[0]))
    return [run for _, runs in between_speech for run in _joined(list(runs), _MIN_PAUSE_FRAMES - 1, longest)]


def _split(run: Run, longest: int, activity: np.ndarray) -> list[Run]:
    """A run that is too long is cut where there is least activity."""
    start, stop = run
    shortest = max(1, longest // 3)
    parts = []
    while stop - start > longest:
        earliest = start + shortest
        latest = min(start + longest, stop - shortest)
        middle = earliest + int(activity[earliest : latest + 1].argmin())
        parts.append((start, middle))
        start = middle
    return [*parts, (start, stop)]


def _with_margins(runs: list[Run], longest: int, frames: int) -> list[Run]:
    """Each run takes up to half of the pause on each side."""
    widened = []
    for number, (start, stop) in enumerate(runs):
        margin = min(_MARGIN_FRAMES, (longest - (stop - start)) // 2)
        earliest = (runs[number - 1][1] + start) // 2 if number else 0
        latest = (stop + runs[number + 1][0]) // 2 if number + 1 < len(runs) else frames
        widened.append((max(start - margin, earliest), min(stop + margin, latest)))
    return widened

"""Where to cut a recording. Everything is in frames, 25 a second."""

from dataclasses import dataclass

import numpy as np

_SPEECH, _STILL_SPEECH = 0.5, 0.35  # Silero's own thresholds: a stretch reaches the first, and stays over the second
_SURELY = 0.95
_MOVING = 1.3e-4  # smoothed lip movement; on GRID, 95% of speech is above it, and 90% of rest below
_PAUSE, _SHORTEST, _MARGIN, _SMOOTH = 8, 6, 15, 9

type Run = tuple[int, int]


@dataclass(frozen=True)
class Piece:
    start: int
    stop: int
    doubted: bool = False  # it may be noise: the lips rest, and the voice is faint, or never pauses, as in babble


def cut(voice: np.ndarray, lips: np.ndarray, masked: np.ndarray, longest: int, joins: int) -> list[Piece]:
    """Pieces of at most `longest` frames that hold all the speech, each with some of the pause around it.

    `voice` is the VAD's probability, and `lips` their movement. Moving lips count as speech where the sound is
    `masked`: missing, or loud enough to hide speech. Speech is joined over pauses of up to `joins` frames.
    """
    core, movement = max(longest - 2 * _MARGIN, longest * 9 // 10), _smoothed(lips)
    moving, voiced = movement > _MOVING, np.zeros(len(voice), bool)
    for start, stop in _runs(voice > _STILL_SPEECH):
        peak = voice[start:stop].max()  # a bark or a tick is short and faint
        voiced[start:stop] = peak > _SPEECH and stop - start >= _SHORTEST * (1 if peak > _SURELY else 2)
    active = voiced | (moving & masked)
    for start, stop in _speech(active):
        if stop - start > longest and moving[start:stop].mean() > 0.15:  # the lips know the pauses better
            active[start:stop] = moving[start:stop]
    quiet = _smoothed(voice) + np.minimum(movement / _MOVING, 2)
    runs: list[Run] = []
    for start, stop in (part for run in _speech(active) for part in _split(run, core, quiet)):
        if runs and start - runs[-1][1] <= joins and stop - runs[-1][0] <= core:
            start = runs.pop()[0]
        runs.append((start, stop))
    pieces = [
        Piece(start, stop, not (moving[start:stop].any() or (voice[start:stop] > _SURELY).sum() >= _PAUSE))
        for start, stop in _with_margins(runs, longest, len(voice))
    ]
    for piece in pieces:
        voiced[piece.start : piece.stop] = False
    rest = [Piece(*part, True) for a, b in _runs(voiced) if b - a >= _PAUSE for part in _split((a, b), longest, quiet)]
    return sorted(pieces + rest, key=lambda piece: piece.start)


def _smoothed(values: np.ndarray) -> np.ndarray:
    return np.convolve(np.pad(values, _SMOOTH // 2), np.full(_SMOOTH, 1 / _SMOOTH))[_SMOOTH - 1 :][: len(values)]


def _runs(flags: np.ndarray) -> list[Run]:
    return [
        (start, stop) for start, stop in np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2).tolist()
    ]


def _speech(active: np.ndarray) -> list[Run]:
    """Runs with no real pause in them, without clicks."""
    runs: list[Run] = []
    for start, stop in _runs(active):
        runs.append((runs.pop()[0] if runs and start - runs[-1][1] < _PAUSE else start, stop))
    return [(start, stop) for start, stop in runs if stop - start >= _SHORTEST]


def _split(run: Run, most: int, quiet: np.ndarray) -> list[Run]:
    """A run that is too long is cut where it is quietest."""
    (start, stop), parts = run, []
    while stop - start > most:
        first, last = start + max(1, most // 3), min(start + most, stop - max(1, most // 3))
        parts.append((start, start := first + int(quiet[first : last + 1].argmin())))
    return [*parts, (start, stop)]


def _with_margins(runs: list[Run], longest: int, frames: int) -> list[Run]:
    pieces = []
    for number, (start, stop) in enumerate(runs):
        margin = min(_MARGIN, (longest - (stop - start)) // 2)
        first = (runs[number - 1][1] + start) // 2 if number else 0
        last = (stop + runs[number + 1][0]) // 2 if number + 1 < len(runs) else frames
        pieces.append((max(start - margin, first), min(stop + margin, last)))
    return pieces

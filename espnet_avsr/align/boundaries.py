"""Moving word boundaries from where CTC is sure of a letter to where the sound changes.

CTC gives a letter once it can tell which it is, often 0.2 s after the word began. So each letter, by its place in the
word, gets three Gaussians over cepstra, fitted on training clips. The same forced alignment over those, with silence
for the blank and CTC's letters as anchors, then finds the boundaries.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from espnet_avsr.align.ctc_alignment import Span, Spoken, best_path
from espnet_avsr.io.files import damaged, removing_damaged
from espnet_avsr.media.spectrum import STEP_MS, cepstra

FILE = "boundaries.safetensors"
_STATES, _ROUNDS = 3, 12
_STEP = STEP_MS / 1000
# In steps.
_DELAY, _REACH, _CLOSURE, _PAUSE = 4, 30, 15, 50
_OUT_OF_REACH = 50.0


@dataclass(frozen=True)
class Boundaries:
    """Row 0 of `means` and `variances` is silence, rows 1 to 3 any letter, and three more follow for each unit."""

    units: list[str]
    means: np.ndarray
    variances: np.ndarray
    worst_fit: float = -np.inf  # sound that fits worse than this, as in noise, keeps CTC's times

    @classmethod
    def fit(cls, examples: Sequence[tuple[np.ndarray, Sequence[Spoken]]]) -> "Boundaries | None":
        """Viterbi training on sounds and their words, from an even spread of the letters."""
        pairs = [(f, words) for sound, words in examples if words and _has_room(f := cepstra(sound), words)]
        if not pairs:
            return None
        model = cls(sorted({unit for _, words in pairs for unit in _units(words)}), np.zeros(0), np.zeros(0))
        frames = np.concatenate([features for features, _ in pairs]).astype(float)
        rows = [model._rows(words)[_spread(words, len(features))] for features, words in pairs]
        for _ in range(_ROUNDS):
            model = cls(model.units, *_gaussians(frames, np.concatenate(rows), 1 + _STATES * (len(model.units) + 1)))
            paths = [model._align(*pair) for pair in pairs]
            rows = [model._rows(words)[path] for (_, words), (path, _) in zip(pairs, paths, strict=True)]
        fits = np.array([fit for _, fit in paths])
        return cls(model.units, model.means, model.variances, float(fits.mean() - 5 * fits.std()))

    @classmethod
    @removing_damaged
    def load(cls, file: Path) -> "Boundaries":
        try:
            with safe_open(file, "np") as stored:
                facts = json.loads(stored.metadata()["facts"])
                return cls(
                    facts["units"], stored.get_tensor("means"), stored.get_tensor("variances"), facts["worst_fit"]
                )
        except SafetensorError:
            raise damaged(file) from None

    def save(self, file: Path) -> None:
        facts = json.dumps({"units": self.units, "worst_fit": self.worst_fit})
        save_file({"means": self.means, "variances": self.variances}, file, {"facts": facts})

    def place(self, sound: np.ndarray, words: Sequence[Spoken]) -> list[Span] | None:
        if not _has_room(features := cepstra(sound), words):
            return None
        path, fit = self._align(features, words)
        if fit < self.worst_fit:
            return None
        spans, states = list[Span](), 0
        for word in words:
            own = np.flatnonzero((path > states) & (path <= (states := states + _STATES * len(word.text))))
            start, end = float(own[0] * _STEP), float((own[-1] + 1) * _STEP)
            if spans and start - spans[-1][1] < _CLOSURE * _STEP:  # the silence of a stop is its own
                start = spans[-1][1]
            else:  # after a pause CTC knows better, since a breath can pass for a letter
                start = min(max(word.letters[0] - 2 * _STEP, spans[-1][1] if spans else 0), end - _STEP)
            spans.append((start, end))
        return spans

    def _rows(self, words: Sequence[Spoken]) -> np.ndarray:
        """Silence's row, then that of each state of the words."""
        known = {unit: number for number, unit in enumerate(self.units, 1)}
        return np.array(
            [0, *(1 + _STATES * known.get(u, 0) + state for u in _units(words) for state in range(_STATES))]
        )

    def _align(self, features: np.ndarray, words: Sequence[Spoken]) -> tuple[np.ndarray, float]:
        """The state of each step, 0 for silence, and the mean log-likelihood of the others."""
        rows, anchors, steps = self._rows(words), _anchors(words), np.arange(len(features))
        means, variances = self.means[rows], self.variances[rows]
        constant = (means**2 / variances + np.log(variances)).sum(1)
        scores = features @ (means / variances).T - (features**2 @ (1 / variances).T + constant) / 2
        earliest = np.maximum(np.r_[anchors[0], anchors[:-1]] - _REACH, anchors[0] - _DELAY)
        latest = np.r_[anchors[1:], anchors[-1]] + _REACH
        outside = (steps[:, None] < earliest.repeat(_STATES)) | (steps[:, None] > latest.repeat(_STATES))
        path = best_path(scores - _OUT_OF_REACH * np.c_[0 * steps, outside], list(range(1, len(rows))), 0)[0]
        return path, float(scores[steps, path][path > 0].mean())


def _units(words: Sequence[Spoken]) -> list[str]:
    """A letter sounds otherwise at the start of a word, at its end, or as a word of its own."""
    return [
        f"{'^' * (place == 0)}{letter}{'$' * (place == len(word.text) - 1)}"
        for word in words
        for place, letter in enumerate(word.text)
    ]


def _anchors(words: Sequence[Spoken]) -> np.ndarray:
    return np.array([time / _STEP for word in words for time in word.letters])


def _has_room(features: np.ndarray, words: Sequence[Spoken]) -> bool:
    return _STATES * sum(len(word.text) for word in words) <= len(features)


def _spread(words: Sequence[Spoken], steps: int) -> np.ndarray:
    """A first path: the states evenly spaced within each stretch of speech. CTC's spacing would teach its delays."""
    path, done, anchors = np.zeros(steps, int), 0, _anchors(words)
    for phrase in np.split(anchors, np.flatnonzero(np.diff(anchors) > _PAUSE) + 1):
        inside, states = np.arange(steps)[int(phrase[0]) : max(0, int(phrase[-1]) - _DELAY)], _STATES * len(phrase)
        path[inside] = 1 + done + np.arange(len(inside)) * states // max(len(inside), 1)
        done += states
    return path


def _gaussians(frames: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean and variance, drawn towards those of all frames, which a row with no frames gets."""

    def sums(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(rows, column, count) for column in values.T], 1)

    seen, spread = np.bincount(rows, minlength=count)[:, None], frames.var(0) + 1e-6
    means = (sums(frames) + frames.mean(0)) / (seen + 1)
    return means, (sums((frames - means[rows]) ** 2) + 5 * spread) / (seen + 5) + 0.02 * spread

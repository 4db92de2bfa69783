"""Refining CTC's word boundaries with a small hidden Markov model.

CTC emits a letter only once it can tell which it is, often 0.2 s after the word began. So each letter gets three
states, each a Gaussian over cepstra, fitted on the training clips. A forced alignment over those states, with silence
for the blank, then finds the boundaries. It is held near the times at which CTC emitted the letters.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from espnet_avsr.align.ctc_alignment import AlignedWord, Span, best_path
from espnet_avsr.io.files import damaged, removing_damaged
from espnet_avsr.media.spectrum import STEP_MS, cepstra

FILE = "boundaries.safetensors"
_STATES = 3  # for each letter
_TRAINING_ROUNDS = 12
_STEP_SECONDS = STEP_MS / 1000
_CTC_DELAY_STEPS = 4  # how long after a phrase starts CTC emits its first letter
_REACH_STEPS = 30  # how far a letter may lie outside the CTC times of its neighbours
_OUT_OF_REACH_PENALTY = 50.0  # in log-likelihood, for each step
_MAX_CLOSURE_STEPS = 15  # a shorter silence is the closure of a stop consonant
_MIN_PHRASE_PAUSE_STEPS = 50
_WORST_FIT_DEVIATIONS = 5  # below the mean fit of the training clips


@dataclass(frozen=True)
class Boundaries:
    """Row 0 of `means` and `variances` is silence, rows 1 to 3 any letter, and three more follow for each unit."""

    units: list[str]
    means: np.ndarray
    variances: np.ndarray
    worst_fit: float = -np.inf  # sound that fits worse than this, as in noise, keeps CTC's times

    @classmethod
    def fit(cls, examples: Sequence[tuple[np.ndarray, Sequence[AlignedWord]]]) -> "Boundaries | None":
        """Viterbi training on sounds and their words, from an even spread of the letters."""
        pairs = [(cepstra(sound), words) for sound, words in examples if words]
        pairs = [(features, words) for features, words in pairs if _has_room(features, words)]
        if not pairs:
            return None
        units = sorted({unit for _, words in pairs for unit in _units(words)})
        model = cls(units, np.zeros(0), np.zeros(0))
        frames = np.concatenate([features for features, _ in pairs]).astype(float)
        paths = [_even_path(words, len(features)) for features, words in pairs]
        for _ in range(_TRAINING_ROUNDS):
            rows = [model._rows(words)[path] for (_, words), path in zip(pairs, paths, strict=True)]
            model = cls(units, *_gaussians(frames, np.concatenate(rows), 1 + _STATES * (len(units) + 1)))
            alignments = [model._align(features, words) for features, words in pairs]
            paths = [path for path, _ in alignments]
        fits = np.array([fit for _, fit in alignments])
        return cls(units, model.means, model.variances, float(fits.mean() - _WORST_FIT_DEVIATIONS * fits.std()))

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

    def place(self, sound: np.ndarray, words: Sequence[AlignedWord]) -> list[Span] | None:
        """The span of each word. None if the sound is too unlike the training clips, or too short."""
        if not _has_room(features := cepstra(sound), words):
            return None
        path, fit = self._align(features, words)
        if fit < self.worst_fit:
            return None
        spans: list[Span] = []
        last_state = 0
        for word in words:
            first_state, last_state = last_state + 1, last_state + _STATES * len(word.text)
            steps = np.flatnonzero((path >= first_state) & (path <= last_state))
            start, end = float(steps[0] * _STEP_SECONDS), float((steps[-1] + 1) * _STEP_SECONDS)
            previous_end = spans[-1][1] if spans else 0.0
            if spans and start - previous_end < _MAX_CLOSURE_STEPS * _STEP_SECONDS:
                start = previous_end
            else:  # after a pause CTC's time is better, since this model can take a breath for a letter
                start = min(max(word.letter_times[0] - 2 * _STEP_SECONDS, previous_end), end - _STEP_SECONDS)
            spans.append((start, end))
        return spans

    def _rows(self, words: Sequence[AlignedWord]) -> np.ndarray:
        """The row of silence, and then the row of each state of the words."""
        known = {unit: number for number, unit in enumerate(self.units, 1)}
        return np.array(
            [0, *(1 + _STATES * known.get(u, 0) + state for u in _units(words) for state in range(_STATES))]
        )

    def _align(self, features: np.ndarray, words: Sequence[AlignedWord]) -> tuple[np.ndarray, float]:
        """The state of each step, 0 for silence, and the mean log-likelihood of the others."""
        rows, letters, steps = self._rows(words), _letter_steps(words), np.arange(len(features))
        means, variances = self.means[rows], self.variances[rows]
        constant = (means**2 / variances + np.log(variances)).sum(1)
        scores = features @ (means / variances).T - (features**2 @ (1 / variances).T + constant) / 2
        earliest = np.maximum(np.r_[letters[0], letters[:-1]] - _REACH_STEPS, letters[0] - _CTC_DELAY_STEPS)
        latest = np.r_[letters[1:], letters[-1]] + _REACH_STEPS
        outside = (steps[:, None] < earliest.repeat(_STATES)) | (steps[:, None] > latest.repeat(_STATES))
        penalties = _OUT_OF_REACH_PENALTY * np.pad(outside, ((0, 0), (1, 0)))  # silence may be anywhere
        path = best_path(scores - penalties, list(range(1, len(rows))), 0)[0]
        return path, float(scores[steps, path][path > 0].mean())


def _units(words: Sequence[AlignedWord]) -> list[str]:
    """A letter sounds different at the start of a word (^a), at its end (a$), and as a word of its own (^a$)."""
    units = []
    for word in words:
        letters = list(word.text)
        letters[0] = "^" + letters[0]
        letters[-1] += "$"
        units += letters
    return units


def _letter_steps(words: Sequence[AlignedWord]) -> np.ndarray:
    """The step at which CTC emitted each letter."""
    return np.array([time / _STEP_SECONDS for word in words for time in word.letter_times])


def _has_room(features: np.ndarray, words: Sequence[AlignedWord]) -> bool:
    return _STATES * sum(len(word.text) for word in words) <= len(features)


def _even_path(words: Sequence[AlignedWord], steps: int) -> np.ndarray:
    """A first path, with the states evenly spaced in each phrase. CTC's spacing would teach the model CTC's delay."""
    path, letter_steps = np.zeros(steps, int), _letter_steps(words)
    states_before = 0
    for phrase in np.split(letter_steps, np.flatnonzero(np.diff(letter_steps) > _MIN_PHRASE_PAUSE_STEPS) + 1):
        inside = np.arange(steps)[int(phrase[0]) : max(0, int(phrase[-1]) - _CTC_DELAY_STEPS)]
        states = _STATES * len(phrase)
        path[inside] = 1 + states_before + np.arange(len(inside)) * states // max(len(inside), 1)
        states_before += states
    return path


def _gaussians(frames: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean and variance, smoothed towards those of all frames. A row with no frames gets the latter."""

    def sums(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(rows, column, count) for column in values.T], 1)

    counts, overall_variance = np.bincount(rows, minlength=count)[:, None], frames.var(0) + 1e-6
    means = (sums(frames) + frames.mean(0)) / (counts + 1)
    return means, (sums((frames - means[rows]) ** 2) + 5 * overall_variance) / (counts + 5) + 0.02 * overall_variance

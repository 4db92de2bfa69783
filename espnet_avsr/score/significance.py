"""The paired bootstrap (Bisani and Ney, 2004) for the difference between two error rates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import editdistance
import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.text.tokens import characters

type Texts = Mapping[str, str]  # by utterance id
type Splitter = Callable[[str], Sequence[str]]

RESAMPLES = 10_000
SPLITTERS: dict[str, Splitter] = {"wer": str.split, "cer": characters}
_MAX_DRAWS_IN_MEMORY = 1 << 18


@dataclass(frozen=True)
class Comparison:
    """Rates are in percent. `difference` is B's rate less A's, and `interval` holds 95% of its resamples."""

    rate_a: float
    rate_b: float
    difference: float
    interval: tuple[float, float]
    p_value: float
    units: int  # utterances or speakers


def compare(
    references: Texts,
    a: Sequence[Texts],
    b: Sequence[Texts],
    split: Splitter = str.split,
    speakers: Texts | None = None,
) -> Comparison:
    """`a` and `b` hold a system's hypotheses for each seed, over which an utterance's errors are averaged.

    The units that are resampled are utterances, or whole speakers if they are given. The p-value is two-sided.
    """
    tokens = {key: split(text) for key, text in sorted(references.items())}
    if speakers:
        _, unit_of_utterance = np.unique([speakers[key] for key in tokens], return_inverse=True)
    else:
        unit_of_utterance = np.arange(len(tokens))
    lengths = np.bincount(unit_of_utterance, [len(reference) for reference in tokens.values()])
    if len(lengths) < 2:
        raise UserError(f"a bootstrap needs at least two {'speakers' if speakers else 'utterances'} to draw from")
    errors_a = np.bincount(unit_of_utterance, _mean_errors(tokens, a, split))
    errors_b = np.bincount(unit_of_utterance, _mean_errors(tokens, b, split))

    differences = _resampled_differences(errors_b - errors_a, lengths)
    smaller_tail = min((differences <= 0).sum(), (differences >= 0).sum())
    p_value = max(2 * (smaller_tail + 1) / (RESAMPLES + 1), smallest_p_value(len(lengths)))
    low, high = np.percentile(differences, [2.5, 97.5]).tolist()
    rate_a = float(100 * errors_a.sum() / lengths.sum())
    rate_b = float(100 * errors_b.sum() / lengths.sum())
    return Comparison(rate_a, rate_b, rate_b - rate_a, (low, high), min(1.0, float(p_value)), len(lengths))


def smallest_p_value(units: int) -> float:
    """That of a sign test in which all the units agree.

    Without this limit, a few units that agree by chance would give the smallest p-value of all.
    """
    return 0.5 ** (units - 1)


def _mean_errors(references: Mapping[str, Sequence[str]], seeds: Sequence[Texts], split: Splitter) -> np.ndarray:
    """Each utterance's edit distance, as a mean over the seeds."""
    errors = [
        [editdistance.eval(reference, split(hypotheses.get(key, ""))) for key, reference in references.items()]
        for hypotheses in seeds
    ]
    return np.mean(errors, axis=0)


def _resampled_differences(extra_errors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The difference in error rate, in points, on each resample of the units."""
    rng = np.random.default_rng(0)
    units = len(lengths)
    batch_size = max(1, _MAX_DRAWS_IN_MEMORY // units)
    differences = []
    for done in range(0, RESAMPLES, batch_size):
        drawn = rng.integers(units, size=(min(batch_size, RESAMPLES - done), units))
        # Means over seeds are fractions, and rounding makes a sum that should be zero exactly so.
        errors = extra_errors[drawn].sum(axis=1).round(9)
        differences.append(100 * errors / lengths[drawn].sum(axis=1).clip(min=1))
    return np.concatenate(differences)

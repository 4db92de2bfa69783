"""The paired bootstrap (Bisani and Ney, 2004) for the difference between two error rates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import editdistance
import numpy as np

from espnet_avsr.io.errors import UserError

RESAMPLES = 10_000
_DRAWS_AT_ONCE = 1 << 18

type Texts = Mapping[str, str]  # by utterance id


@dataclass(frozen=True)
class Comparison:
    """Rates are in percent. `difference` is B's less A's, and `interval` holds 95% of its resamples."""

    rate_a: float
    rate_b: float
    difference: float
    interval: tuple[float, float]
    p_value: float
    units: int


def compare(
    references: Texts,
    a: Sequence[Texts],
    b: Sequence[Texts],
    split: Callable[[str], Sequence[str]] = str.split,
    speakers: Texts | None = None,
) -> Comparison:
    """`a` and `b` hold a system's hypotheses for each seed, over which an utterance's errors are averaged.

    Utterances are resampled, or whole speakers if they are given. The p-value is two-sided.
    """
    said = {key: split(text) for key, text in sorted(references.items())}
    errors = [
        np.mean([[editdistance.eval(words, split(run.get(key, ""))) for key, words in said.items()] for run in runs], 0)
        for runs in (a, b)
    ]
    units = np.unique([speakers[key] for key in said], return_inverse=True)[1] if speakers else np.arange(len(said))
    lengths, errors_a, errors_b = (np.bincount(units, each) for each in (np.array([*map(len, said.values())]), *errors))
    if (count := len(lengths)) < 2:
        raise UserError(f"a bootstrap needs at least two {'speakers' if speakers else 'utterances'} to draw from")
    gains, rng, rows = errors_b - errors_a, np.random.default_rng(0), max(1, _DRAWS_AT_ONCE // count)
    draws = (rng.integers(count, size=(min(rows, RESAMPLES - done), count)) for done in range(0, RESAMPLES, rows))
    resampled = np.concatenate([100 * gains[d].sum(1).round(9) / lengths[d].sum(1).clip(min=1) for d in draws])
    tail = (min((resampled <= 0).sum(), (resampled >= 0).sum()) + 1) / (RESAMPLES + 1)
    # A few units that all agree by chance would give the least p of all; no test can go below the sign test's.
    p_value = min(1.0, max(2 * tail, 0.5 ** (count - 1)))
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    rate_a, rate_b = (float(100 * each.sum() / lengths.sum()) for each in (errors_a, errors_b))
    return Comparison(rate_a, rate_b, rate_b - rate_a, (low, high), float(p_value), count)

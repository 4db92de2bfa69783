"""Choosing the n-gram search's weights on held-out utterances."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from espnet_avsr.io.progress import progress
from espnet_avsr.score.metrics import Counts, align, percent
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.search.word_search import WordSearch

_LM_WEIGHTS = (0.3, 0.6, 1.2, 2.0, 3.0, 4.5)
_WORD_SCORES = (-2.0, -0.5, 1.0, 2.5)


def tuned(
    search: WordSearch, options: SearchOptions, log_probs: Sequence[np.ndarray], references: Sequence[str]
) -> tuple[SearchOptions, float]:
    """The options with the fewest word errors, and their WER. A tie goes to the one nearest to `options`."""

    def rank(tried: SearchOptions) -> tuple[float, float]:
        search.options = tried
        pairs = zip(references, log_probs, strict=True)
        counts = Counts.total(align(text.split(), search.search(each)[0].split()).counts for text, each in pairs)
        distance = abs(tried.lm_weight - options.lm_weight) + abs(tried.word_score - options.word_score)
        return percent(counts.errors, counts.reference), distance

    grid = [options, *(replace(options, lm_weight=a, word_score=b) for a, b in product(_LM_WEIGHTS, _WORD_SCORES))]
    ranks = {tried: rank(tried) for tried in progress(grid, len(grid), "tuning the language model's weights")}
    best = min(ranks, key=ranks.__getitem__)
    return best, ranks[best][0]

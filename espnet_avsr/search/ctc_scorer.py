"""Exact CTC prefix scores (Watanabe et al. 2017, algorithm 2) with no loop over time."""

from typing import Any

import torch
from espnet2.legacy.nets.scorer_interface import BatchPartialScorerInterface
from torch import Tensor
from torch.nn.functional import pad

from espnet_avsr.nn.stream import length_mask

_IMPOSSIBLE = -1e10  # as in ESPnet: finite, so that differences are never NaN


class CtcPrefixScorer(BatchPartialScorerInterface):
    """B utterances have H hypotheses each. A hypothesis's state is its parent's row in the previous step.

    A prefix's forward variables are linear recurrences, so each is one cumulative sum. They are computed only for
    the hypotheses that survive pruning; scoring all the tokens that could follow is then one matrix product.
    Both need float64: the sums run to tens of thousands, and the products down to 1e-300.
    """

    _after_blank: Tensor
    _after_any: Tensor
    _scores: Tensor

    def __init__(self, ctc: Any, blank: int, eos: int) -> None:
        self._ctc, self._blank, self._eos = ctc, blank, eos

    def batch_init_state(self, x: Tensor, xs_lengths: Tensor) -> None:
        """`x` is the encoder's output (B, T, D)."""
        self._lengths = xs_lengths.to(x.device)
        self._inside = length_mask(self._lengths, x.shape[1])[:, None]
        log_probs = self._ctc.log_softmax(x).double().transpose(1, 2)
        self._probs = log_probs.exp() * self._inside  # (B, V, T)
        self._sums = pad(log_probs.cumsum(2), (1, 0))  # (B, V, T + 1), over the frames before each

    def batch_score_partial(
        self, ys: Tensor, next_tokens: Tensor | None, states: list[Any], xs: Tensor
    ) -> tuple[Tensor, list[int]]:
        """How the prefix score changes (B·H, V) with each token; impossible outside `next_tokens` and the end."""
        utterances = len(self._lengths)
        rows = torch.arange(len(ys), device=ys.device)
        utterance, last = rows // (len(ys) // utterances), ys[:, -1]
        # Log-probabilities (B·H, T + 1) that the frames before t spell the prefix: ending in a blank, and in any way.
        blanks = self._sums[utterance, self._blank]
        if states[0] is None:
            after_blank, after_any, prefix = blanks, blanks, blanks[:, :1]
        else:
            parents = torch.tensor(states, device=ys.device)
            may_start = torch.where((last == ys[:, -2])[:, None], self._after_blank[parents], self._after_any[parents])
            after_label = _forward_recursion(may_start, self._sums[utterance, last])
            after_blank = _forward_recursion(after_label, blanks)
            after_any, prefix = torch.logaddexp(after_label, after_blank), self._scores[parents, last, None]
        peak = after_any[:, :-1].masked_fill(~self._inside[utterance, 0], _IMPOSSIBLE).amax(1, keepdim=True)
        starts = (after_any[:, :-1] - peak).clamp(-700, 0).exp().unflatten(0, (utterances, -1))
        scores = (starts @ self._probs.transpose(1, 2)).flatten(0, 1)
        # A repeat of the last token can start only after a blank.
        scores[rows, last] = ((after_blank[:, :-1] - peak).clamp(-700, 0).exp() * self._probs[utterance, last]).sum(1)
        scores = (scores.log() + peak).clamp(min=_IMPOSSIBLE)
        if next_tokens is not None:
            scores = torch.full_like(scores, _IMPOSSIBLE).scatter(1, next_tokens, scores.gather(1, next_tokens))
        scores[:, self._eos], scores[:, self._blank] = after_any[rows, self._lengths[utterance]], _IMPOSSIBLE
        self._after_blank, self._after_any, self._scores = after_blank, after_any, scores
        return (scores - prefix).to(xs.dtype), list(range(len(ys)))


def _forward_recursion(may_start: Tensor, sums: Tensor) -> Tensor:
    """r[t + 1] = (r[t] + may_start[t]) · p[t] in logs, where `sums` accumulates log p and r[0] is impossible."""
    return pad((may_start - sums)[:, :-1].logcumsumexp(1) + sums[:, 1:], (1, 0), value=_IMPOSSIBLE)

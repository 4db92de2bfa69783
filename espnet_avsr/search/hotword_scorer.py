"""The hotwords' bonus as a scorer for ESPnet's beam search."""

from typing import Any

import numpy as np
import torch
from espnet2.legacy.nets.scorer_interface import BatchScorerInterface
from torch import Tensor

from espnet_avsr.search.hotwords import START, HotwordBias, Match


class HotwordScorer(BatchScorerInterface):
    """A state is the hotword in progress before a hypothesis's last token."""

    def __init__(self, bias: HotwordBias, eos: int) -> None:
        self._bias, self._eos = bias, eos

    def batch_score(self, ys: Tensor, states: list[Any], xs: Tensor) -> tuple[Tensor, list[Match]]:
        last_tokens = zip(states, ys[:, -1].tolist(), strict=True)
        matches = [START if state is None else self._bias.advance(state, token) for state, token in last_tokens]
        gains = np.stack([self._bias.gains(match) for match in matches])
        gains[:, self._eos] = [-self._bias.at_stake(match) for match in matches]
        return torch.from_numpy(gains).to(xs), matches

"""The best single path through CTC's output, with or without a bonus for hotwords."""

from itertools import groupby

import numpy as np

from espnet_avsr.search.hotwords import START, HotwordBias, Match

_BEAM_SIZE = 16
_BEAM_THRESHOLD = 14.0
_TOKENS_PER_FRAME = 8

type _State = tuple[int, Match]  # the last frame's token, and the hotword in progress
type _Path = tuple[float, tuple[int, ...]]  # its score and its tokens


def greedy_path(log_probs: np.ndarray, blank: int) -> tuple[tuple[int, ...], float]:
    """The token ids of the best path through (T, V), and its score."""
    ids = tuple(token for token, _ in groupby(log_probs.argmax(1).tolist()) if token != blank)
    return ids, float(log_probs.max(1).sum())


def biased_path(log_probs: np.ndarray, blank: int, hotwords: HotwordBias) -> tuple[tuple[int, ...], float]:
    """The same by Viterbi search. Away from the hotwords it is the greedy path."""
    beam: dict[_State, _Path] = {(blank, START): (0.0, ())}
    for frame, likely in zip(log_probs, np.argsort(-log_probs, axis=1)[:, :_TOKENS_PER_FRAME], strict=True):
        likely = likely[frame[likely] > frame[likely[0]] - _BEAM_THRESHOLD]
        candidates: dict[_State, _Path] = {}
        for (last, match), (score, ids) in beam.items():
            gains = hotwords.gains(match)
            for token, log_prob in zip(likely.tolist(), frame[likely].tolist(), strict=True):
                if token in (blank, last):
                    state, path = (token, match), (score + log_prob, ids)
                else:
                    state = (token, hotwords.advance(match, token))
                    path = (score + log_prob + float(gains[token]), (*ids, token))
                if state not in candidates or path[0] > candidates[state][0]:
                    candidates[state] = path
        beam = _pruned(candidates, hotwords)
    return max(
        ((ids, score - hotwords.at_stake(match)) for (_, match), (score, ids) in beam.items()), key=lambda x: x[1]
    )


def _pruned(candidates: dict[_State, _Path], hotwords: HotwordBias) -> dict[_State, _Path]:
    """The best paths, and the one that is best if every unfinished hotword fails."""
    safest = max(candidates, key=lambda state: candidates[state][0] - hotwords.at_stake(state[1]))
    lowest = candidates[safest][0] - hotwords.at_stake(safest[1]) - _BEAM_THRESHOLD
    best = sorted(candidates, key=lambda state: -candidates[state][0])[:_BEAM_SIZE]
    return {state: candidates[state] for state in (*best, safest) if candidates[state][0] >= lowest}

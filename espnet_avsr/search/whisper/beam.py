"""Beam search over a batch of utterances. With a beam of one it is the greedy search."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from espnet_avsr.search.hotwords import NO_MATCH, START, HotwordMatcher, Match
from espnet_avsr.search.whisper.engine import Decoder

_BEAM_THRESHOLD = 7.0  # a token whose score is this far below the best is not tried
# A hotword's tokens cost a share of their log-probability. Nothing ties Whisper's tokens to the sound, so with a fixed
# bonus it would gain by writing hotwords that nobody said.
_HOTWORD_DISCOUNT = 5.0


@dataclass(frozen=True)
class Path:
    """A hypothesis, without its prompt and its end token."""

    tokens: tuple[int, ...] = ()
    log_probs: tuple[float, ...] = ()
    score: float = 0.0  # with the hotwords' bonus
    match: Match = START
    at_stake: float = 0.0  # the bonus of an unfinished hotword
    ended: bool = False  # by the end token; otherwise it was stopped

    def cut(self, length: int) -> "Path":
        log_probs = self.log_probs[:length]
        return Path(self.tokens[:length], log_probs, sum(log_probs), NO_MATCH)


@dataclass(frozen=True)
class Task:
    """The search for one utterance: it continues `start`, but not with a token of `banned`."""

    prompt: list[int]
    must_stop: Callable[[Path], bool]
    start: Path = field(default_factory=Path)
    banned: Collection[int] = ()


class BeamSearch:
    def __init__(self, size: int, end: int, hotwords: HotwordMatcher | None, hotword_weight: float) -> None:
        self._size, self._end, self._hotwords = size, end, hotwords
        self._hotword_cost = 1 / (1 + _HOTWORD_DISCOUNT * hotword_weight)

    def __call__(self, decoder: Decoder, tasks: Sequence[Task]) -> list[Path]:
        """The best path of each utterance. All the tasks have equally many tokens to start from."""
        beams = {number: [task.start] for number, task in enumerate(tasks)}
        finished: list[list[Path]] = [[] for _ in tasks]
        tokens = np.array([[*task.prompt, *task.start.tokens] for task in tasks])
        log_probs = decoder.step(tokens, np.arange(len(tasks)))
        for row, task in enumerate(tasks):
            log_probs[row, list(task.banned)] = -np.inf
        while True:
            first_row, parents, next_beams = 0, [], {}
            for number, beam in beams.items():
                own = log_probs[first_row : first_row + len(beam)]
                if extended := self._extend(beam, own, tasks[number], finished[number]):
                    next_beams[number] = [path for _, path in extended]
                    parents += [first_row + parent for parent, _ in extended]
                first_row += len(beam)
            if not (beams := next_beams):
                return [max(paths, key=_score_per_token) for paths in finished]
            tokens = np.array([path.tokens[-1:] for beam in beams.values() for path in beam])
            log_probs = decoder.step(tokens, np.array(parents))

    def _extend(
        self, beam: list[Path], log_probs: np.ndarray, task: Task, finished: list[Path]
    ) -> list[tuple[int, Path]]:
        """The next beam, each path with its parent. It is empty when the search is over."""
        scores = np.stack([self._scores(path, row) for path, row in zip(beam, log_probs, strict=True)])
        extended = []
        for parent, token in self._best(scores, beam, log_probs):
            path, score = beam[parent], float(scores[parent, token])
            if token == self._end:
                finished.append(replace(path, score=score, ended=True))
            else:
                extended.append((parent, self._with_token(path, token, float(log_probs[parent, token]), score)))
        if extended and task.must_stop(extended[0][1]):
            finished.append(extended[0][1])
            return []
        # A path that is worse now, token for token, than one that has ended will hardly catch up.
        if finished and all(_score_per_token(path) < max(map(_score_per_token, finished)) for _, path in extended):
            return []
        return extended

    def _scores(self, path: Path, log_probs: np.ndarray) -> np.ndarray:
        """The path's score (V,) after each token."""
        scores = log_probs + np.float32(path.score - path.at_stake)
        if self._hotwords:
            starting = self._hotwords.next_tokens(NO_MATCH)
            scores[starting] = path.score - path.at_stake + self._hotword_cost * log_probs[starting]
            continuing = self._hotwords.next_tokens(path.match)
            scores[continuing] = path.score + self._hotword_cost * log_probs[continuing]
        return scores

    def _with_token(self, path: Path, token: int, log_prob: float, score: float) -> Path:
        match, at_stake = NO_MATCH, 0.0
        if self._hotwords and (match := self._hotwords.advance(path.match, token)) not in self._hotwords.finished:
            at_stake = score - (path.score - path.at_stake + log_prob)
        return Path((*path.tokens, token), (*path.log_probs, log_prob), score, match, at_stake)

    def _best(self, scores: np.ndarray, beam: list[Path], log_probs: np.ndarray) -> list[tuple[int, int]]:
        """The best pairs of a parent and a token, best first."""
        flat = scores.ravel()
        if self._size == 1:
            return [(0, int(flat.argmax()))]
        close = np.flatnonzero(flat >= flat.max() - _BEAM_THRESHOLD)
        best = [divmod(index, scores.shape[1]) for index in close[np.argsort(-flat[close])[: self._size]].tolist()]
        if self._hotwords:
            # Unfinished hotwords could fill the beam and then all fail, so the best path without them keeps a place.
            settled = [path.score - path.at_stake for path in beam]
            parent = int((log_probs.max(axis=1) + settled).argmax())
            if (safe := (parent, int(log_probs[parent].argmax()))) not in best:
                best[self._size - 1 :] = [safe]
        return best


def _score_per_token(path: Path) -> float:
    return path.score / (len(path.tokens) + 1)

"""Beam search over a batch of utterances. With a beam of one it is the greedy search."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from espnet_avsr.search.hotwords import START, HotwordBias, Match
from espnet_avsr.search.whisper.engine import Decoder

_BEAM_THRESHOLD = 7.0  # a token whose score is this far below the best is not tried


@dataclass(frozen=True)
class Path:
    """A hypothesis, without its prompt and its end token."""

    tokens: tuple[int, ...] = ()
    log_probs: tuple[float, ...] = ()
    score: float = 0.0  # with the hotwords' bonus
    match: Match = START
    ended: bool = False  # by the end token; otherwise it was stopped

    def cut(self, length: int) -> "Path":
        log_probs = self.log_probs[:length]
        return Path(self.tokens[:length], log_probs, sum(log_probs), b"")


@dataclass(frozen=True)
class Task:
    """The search for one utterance: it continues `start`, but not with a token of `banned`."""

    prompt: list[int]
    must_stop: Callable[[Path], bool]
    start: Path = field(default_factory=Path)
    banned: Collection[int] = ()


class BeamSearch:
    def __init__(self, size: int, end: int, hotwords: HotwordBias | None) -> None:
        self._size, self._end, self._hotwords = size, end, hotwords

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
        scores = log_probs + np.array([[path.score] for path in beam], np.float32)
        if self._hotwords:
            scores += np.stack([self._hotwords.gains(path.match) for path in beam])
        extended = []
        for parent, token in self._best(scores, beam, log_probs):
            path, score = beam[parent], float(scores[parent, token])
            if token == self._end:
                finished.append(replace(path, score=score, ended=True))
                continue
            match = self._hotwords.advance(path.match, token) if self._hotwords else path.match
            log_prob = float(log_probs[parent, token])
            extended.append((parent, Path((*path.tokens, token), (*path.log_probs, log_prob), score, match)))
        if extended and task.must_stop(extended[0][1]):
            finished.append(extended[0][1])
            return []
        # A path that is worse now, token for token, than one that has ended will hardly catch up.
        if finished and all(_score_per_token(path) < max(map(_score_per_token, finished)) for _, path in extended):
            return []
        return extended

    def _best(self, scores: np.ndarray, beam: list[Path], log_probs: np.ndarray) -> list[tuple[int, int]]:
        """The best pairs of a parent and a token, best first."""
        flat = scores.ravel()
        if self._size == 1:
            return [(0, int(flat.argmax()))]
        close = np.flatnonzero(flat >= flat.max() - _BEAM_THRESHOLD)
        best = [divmod(index, scores.shape[1]) for index in close[np.argsort(-flat[close])[: self._size]].tolist()]
        if self._hotwords:
            # Unfinished hotwords could fill the beam and then all fail, so the best path without them keeps a place.
            settled = [path.score - self._hotwords.at_stake(path.match) for path in beam]
            parent = int((log_probs.max(axis=1) + settled).argmax())
            if (safe := (parent, int(log_probs[parent].argmax()))) not in best:
                best[self._size - 1 :] = [safe]
        return best


def _score_per_token(path: Path) -> float:
    return path.score / (len(path.tokens) + 1)

"""Times and confidences of a hypothesis's words, from its CTC alignment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from espnet_avsr.search.interface import Hypothesis, Posteriors, Word
from espnet_avsr.text.tokens import ctc_frames, letters_of

type Span = tuple[float, float]  # seconds

_LONGEST_GAP = 0.5  # seconds between two letters of a word; CTC may put off a sure last letter for much longer
_LAST_LETTER = 0.08  # how long a word goes on after its last letter's frame
_JOINED = 0.3  # words closer than this have no pause between them


@dataclass(frozen=True)
class Spoken:
    """A word, with the second at which CTC gave each of its letters."""

    text: str
    letters: list[float]
    confidence: float


def best_path(log_probs: np.ndarray, ids: Sequence[int], blank: int) -> tuple[np.ndarray, np.ndarray]:
    """The token of each frame, and the first frame of each of `ids`."""
    import torch  # Whisper times its own words, and starts faster without torch
    from torchaudio.functional import forced_align

    scores = torch.from_numpy(np.ascontiguousarray(log_probs, np.float32))
    path = forced_align(scores[None], torch.tensor([ids]), blank=blank)[0][0].numpy()
    return path, np.flatnonzero((path != blank) & (path != np.r_[blank, path[:-1]]))


def spoken_words(ids: Sequence[int], posteriors: Posteriors) -> list[Spoken]:
    """A word's confidence is the chance that each of its tokens is there, and that no frame of it holds another.

    A blank or a neighbouring token does not count as another: it only moves a letter by a frame.
    """
    log_probs, blank = posteriors.log_probs, posteriors.blank
    if not ids or ctc_frames(ids) > len(log_probs):
        return []
    firsts = best_path(log_probs, ids, blank)[1]
    words, letters, doubt = list[Spoken](), list[tuple[str, float]](), 0.0
    edges = np.r_[0, (firsts[1:] + firsts[:-1] + 1) // 2, len(log_probs)]
    for number, token in enumerate(ids):
        frames = np.exp(log_probs[edges[number] : edges[number + 1]])
        rivals = np.delete(frames, [blank, *ids[max(number - 1, 0) : number + 2]], axis=1).sum(1)
        for letter in letters_of(posteriors.vocabulary[token]):
            if letter != " ":
                time = float(firsts[number] / posteriors.rate)
                late = letters and time - letters[-1][1] > _LONGEST_GAP
                letters.append((letter, letters[-1][1] + _LAST_LETTER if late else time))
            elif letters:
                words.append(_spoken(letters, doubt))
                letters, doubt = [], 0.0
        doubt += np.log1p(-rivals.clip(max=1 - 1e-6)).sum() + math.log(min(frames[:, token].sum(), 1) + 1e-9)
    return [*words, _spoken(letters, doubt)] if letters else words


def spans_of(words: Sequence[Spoken], seconds: float) -> list[Span]:
    """Each word from its first letter to the next word, or to just after its last letter if a pause follows."""
    starts = [*(word.letters[0] for word in words), math.inf]
    return [
        (start, after if after - word.letters[-1] < _JOINED else min(word.letters[-1] + _LAST_LETTER, seconds))
        for word, (start, after) in zip(words, pairwise(starts), strict=True)
    ]


def timed_words(
    hypothesis: Hypothesis, seconds: float, place: Callable[[Sequence[Spoken]], list[Span] | None] | None
) -> list[Word]:
    """`place` may know better spans than CTC's own. With no alignment, the words share the time by their lengths."""
    if hypothesis.words or not (texts := hypothesis.text.split()):
        return list(hypothesis.words)
    words = spoken_words(hypothesis.token_ids, hypothesis.posteriors) if hypothesis.posteriors else []
    if len(words) == len(texts):
        spans, confidences = (place and place(words)) or spans_of(words, seconds), [word.confidence for word in words]
    else:
        ends = np.cumsum([0, *map(len, texts)])
        spans = list(pairwise((ends * seconds / ends[-1]).tolist()))
        confidences = [min(math.exp(hypothesis.score / len(texts)), 1.0)] * len(texts)
    return [Word(text, *span, sure) for text, span, sure in zip(texts, spans, confidences, strict=True)]


def _spoken(letters: list[tuple[str, float]], doubt: float) -> Spoken:
    return Spoken("".join(letter for letter, _ in letters), [time for _, time in letters], min(math.exp(doubt), 1.0))

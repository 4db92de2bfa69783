"""Times and confidences of a hypothesis's words, from its CTC alignment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from espnet_avsr.search.interface import Hypothesis, Posteriors, Word
from espnet_avsr.text.tokens import ctc_frames, letters_of

type Span = tuple[float, float]  # seconds

_MAX_LETTER_GAP_SECONDS = 0.5  # within a word; CTC may emit a predictable last letter much later than that
_LAST_LETTER_SECONDS = 0.08  # how long a word goes on after the frame of its last letter
_ABSENT_PROBABILITY = 0.1
_MIN_PAUSE_SECONDS = 0.3  # a word that is closer than this to the next one lasts until it


@dataclass(frozen=True)
class AlignedWord:
    text: str
    letter_times: list[float]  # the second at which CTC emitted each letter
    confidence: float


def best_path(log_probs: np.ndarray, ids: Sequence[int], blank: int) -> tuple[np.ndarray, np.ndarray]:
    """Forced alignment: the token of each frame, and the first frame of each of `ids`."""
    import torch  # Whisper times its own words, and starts faster without torch
    from torchaudio.functional import forced_align

    scores = torch.from_numpy(np.ascontiguousarray(log_probs, np.float32))
    path = forced_align(scores[None], torch.tensor([ids]), blank=blank)[0][0].numpy()
    previous = np.concatenate([[blank], path[:-1]])
    return path, np.flatnonzero((path != blank) & (path != previous))


def aligned_words(ids: Sequence[int], posteriors: Posteriors) -> list[AlignedWord]:
    """Empty if the tokens do not fit in the frames."""
    if not ids or ctc_frames(ids) > len(posteriors.log_probs):
        return []
    first_frames = best_path(posteriors.log_probs, ids, posteriors.blank)[1]
    token_scores = _token_log_confidences(ids, first_frames, posteriors)
    words: list[AlignedWord] = []
    text, times, log_confidence = "", list[float](), 0.0
    for token, frame, token_score in zip(ids, first_frames.tolist(), token_scores, strict=True):
        for letter in letters_of(posteriors.vocabulary[token]):
            if letter != " ":
                time = frame / posteriors.rate
                if times and time - times[-1] > _MAX_LETTER_GAP_SECONDS:
                    time = times[-1] + _LAST_LETTER_SECONDS
                text += letter
                times.append(time)
            elif text:
                words.append(AlignedWord(text, times, min(math.exp(log_confidence), 1.0)))
                text, times, log_confidence = "", [], 0.0
        log_confidence += token_score
    if text:
        words.append(AlignedWord(text, times, min(math.exp(log_confidence), 1.0)))
    return words


def _token_log_confidences(ids: Sequence[int], first_frames: np.ndarray, posteriors: Posteriors) -> list[float]:
    """The log-probability that each token is in its frames, and that none of those frames holds a wrong token.

    A blank or a neighbouring token is not wrong, since it only moves a letter by a frame.
    """
    edges = [0, *(first_frames[1:] + first_frames[:-1] + 1) // 2, len(posteriors.log_probs)]
    scores = []
    for number, token in enumerate(ids):
        frames = np.exp(posteriors.log_probs[edges[number] : edges[number + 1]])
        wrong = np.delete(frames, [posteriors.blank, *ids[max(number - 1, 0) : number + 2]], axis=1).sum(1)
        present = min(frames[:, token].sum(), 1)
        if number == len(ids) - 1 and present < _ABSENT_PROBABILITY and _ends_a_longer_word(ids, posteriors):
            present = 1  # CTC may put off a predictable last letter until after the segment has ended
        scores.append(float(np.log1p(-wrong.clip(max=1 - 1e-6)).sum() + math.log(present + 1e-9)))
    return scores


def _ends_a_longer_word(ids: Sequence[int], posteriors: Posteriors) -> bool:
    """Whether the last token is a single letter that follows another of its word."""
    letters = [letters_of(posteriors.vocabulary[token]) for token in ids[-2:]]
    return len(letters) == 2 and letters[0][-1:].isalpha() and len(letters[1]) == 1 and letters[1].isalpha()


def spans_of(words: Sequence[AlignedWord], seconds: float) -> list[Span]:
    """Each word from its first letter to the next word, or to just after its last letter if a pause follows."""
    starts = [*(word.letter_times[0] for word in words), math.inf]
    spans = []
    for word, (start, next_start) in zip(words, pairwise(starts), strict=True):
        last_letter = word.letter_times[-1]
        if next_start - last_letter < _MIN_PAUSE_SECONDS:
            spans.append((start, next_start))
        else:
            spans.append((start, min(last_letter + _LAST_LETTER_SECONDS, seconds)))
    return spans


def timed_words(
    hypothesis: Hypothesis, seconds: float, refine: Callable[[Sequence[AlignedWord]], list[Span] | None] | None
) -> list[Word]:
    """`refine` may give better spans than CTC's own. With no alignment, the words share the time by their lengths."""
    texts = hypothesis.text.split()
    if hypothesis.words or not texts:
        return list(hypothesis.words)
    words = aligned_words(hypothesis.token_ids, hypothesis.posteriors) if hypothesis.posteriors else []
    if len(words) == len(texts):
        spans = (refine and refine(words)) or spans_of(words, seconds)
        confidences = [word.confidence for word in words]
    else:
        ends = np.cumsum([0, *map(len, texts)])
        spans = list(pairwise((ends * seconds / ends[-1]).tolist()))
        confidences = [min(math.exp(hypothesis.score / len(texts)), 1.0)] * len(texts)
    return [Word(text, *span, confidence) for text, span, confidence in zip(texts, spans, confidences, strict=True)]

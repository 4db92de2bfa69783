"""When each of Whisper's tokens was said, from the decoder's cross-attention."""

from collections.abc import Sequence

import numpy as np

_CHOSEN_HEADS = 8
_REACH_FRAMES = 10  # a word lies within 0.2 s of where its tokens attend most
_MIN_PAUSE_FRAMES = 8  # a shorter silence, such as that of a stop consonant, belongs to the word after it
_MIN_WORD_FRAMES = 2
_SILENCE_BELOW_SPEECH_DB = 25.0


def sharpest_heads(attention: np.ndarray) -> np.ndarray:
    """Of `attention` (heads, tokens, frames), the heads that look most like an alignment.

    In such a head each token attends to a few frames, and different tokens attend to different frames.
    """
    sharpness = np.linalg.norm(attention, axis=1).sum(axis=1) + np.linalg.norm(attention, axis=2).sum(axis=1)
    return attention[np.argsort(-sharpness)[:_CHOSEN_HEADS]]


def focus_frames(attention: np.ndarray) -> np.ndarray:
    """The frame that each token of `attention` (tokens, frames) attends to.

    What all tokens give a frame says nothing, and squaring weakens the echoes of a phrase that is said twice.
    """
    mass = np.square(attention - attention.min(axis=0)).cumsum(axis=1)
    return (mass < mass[:, -1:] / 2).sum(axis=1)


def word_spans(attention: np.ndarray, words: Sequence[slice], levels: np.ndarray) -> list[tuple[int, int]]:
    """The first frame of each word, and the frame after its last. `words` are rows of `attention` (tokens, frames)."""
    frames = attention.shape[1]
    similarity = attention / (np.linalg.norm(attention, axis=0) + 1e-12)
    edges = [*first_frames(similarity).tolist(), frames]
    loud = levels > np.percentile(levels, 95) - _SILENCE_BELOW_SPEECH_DB
    spans: list[tuple[int, int]] = []
    for word in words:
        start, stop = _without_pauses(attention[word].sum(axis=0), loud, edges[word.start], edges[word.stop])
        if spans and start - spans[-1][1] < _MIN_PAUSE_FRAMES:
            start = max(edges[word.start], spans[-1][0])
            spans[-1] = (spans[-1][0], start)
        spans.append((start, stop))
    return _with_least_length(spans, frames)


def _without_pauses(attention: np.ndarray, loud: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """The path gives a pause to one of the words beside it. This takes it away again."""
    if start == stop:
        return start, stop
    mass = np.square(attention[start:stop]).cumsum()
    early, late = (start + np.searchsorted(mass, [0.2 * mass[-1], 0.8 * mass[-1]])).tolist()
    start, stop = max(start, early - _REACH_FRAMES), min(stop, late + _REACH_FRAMES)
    sounding = start + np.flatnonzero(loud[start:stop])
    return (int(sounding[0]), int(sounding[-1]) + 1) if len(sounding) else (start, stop)


def _with_least_length(spans: list[tuple[int, int]], frames: int) -> list[tuple[int, int]]:
    """A word that the path passed over takes a little time from its neighbours."""
    least = min(_MIN_WORD_FRAMES, frames // max(len(spans), 1))
    result, free_from = [], 0
    for number, (start, stop) in enumerate(spans):
        latest_stop = frames - least * (len(spans) - 1 - number)
        start = min(max(start, free_from), latest_stop - least)
        free_from = min(max(stop, start + least), latest_stop)
        result.append((start, free_from))
    return result


def first_frames(similarity: np.ndarray) -> np.ndarray:
    """Where each token starts on the monotonic path with the greatest sum of `similarity` (tokens, frames).

    Every frame goes to one token. A token may get no frame.
    """
    sums = np.pad(similarity.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    # best[t] is the best sum with which the tokens so far cover the frames before t.
    best, before_token = sums[0], []
    for own in sums[1:]:
        before_token.append(best - own)
        best = own + np.maximum.accumulate(before_token[-1])
    starts = [similarity.shape[1]]
    for options in reversed(before_token):
        starts.append(int(options[: starts[-1] + 1].argmax()))
    return np.array([0, *starts[:0:-1]])

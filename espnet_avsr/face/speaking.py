"""Which face speaks in each frame: the one whose lips agree with the sound, or none of them.

Scores are log-likelihood ratios. The Viterbi algorithm finds the best path through the faces and "nobody in the
picture", at each of several offsets between sound and picture.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_avsr.face.agreement import agreement, embed_lips, embed_sound
from espnet_avsr.face.mouths import MOVING_LIPS, Mouths, faces_in, with_movement
from espnet_avsr.face.tracking import Face
from espnet_avsr.media.source import SAMPLES_PER_FRAME

_LAGS = np.arange(-10, 11)  # frames by which the sound may be late
_OUT_OF_STEP_COST = 8.0  # for a lag of more than a frame, until the recording has shown its own
_MAX_LAG_COST = 12.0
_LAG_NEIGHBOUR_COSTS = np.array([4, 0, 0, 0, 4])

# A face counts as the speaker's until there is good evidence against it, because real footage agrees less well than
# GRID. In noise the evidence is poor and the lips matter most, so there it takes far more.
_WRONG_FACE_SCORE = -0.26  # for each frame. In clear sound, nobody scores halfway between this and a face's own mean.
_NOBODY_SCORE_IF_NOISY = -0.3
_PRIOR_FRAMES = 100  # of a score of 0, with which each face's mean starts
_CLEAR_RANGE_DB = 22.0  # between a passage's loud and quiet parts
_NOISY_RANGE_DB = 14.0
_NOBODY_COST = 4.0  # at the start, and at a cut

_CHANGE_COST_IN_A_PAUSE = 5.0
_CHANGE_COST_IN_SPEECH = 10.0
_LOUD_DB = -15.0  # from the passage's loud parts

# Noise can hide all disagreement, but lips that rest still do not speak.
_STILLER_FACE_SCORE = -0.4  # for each frame in which a face rests and another moves
_MOVEMENT_OF_SPEECH = MOVING_LIPS  # some people move ten times more, which does not make them the speaker
_MOVEMENT_OF_REST = MOVING_LIPS / 2
_MOVEMENT_FRAMES = 21  # over which it is averaged
_STILL_PERCENTILE = 85
_MIN_LOUD_FRAMES_IF_STILL = 10
_MIN_AGREEMENT_IF_STILL = 3.0


@dataclass(frozen=True)
class _Track:
    """A face within the passage. It shows in `frames`, and the arrays are as long as the passage."""

    face: Face
    frames: slice
    movement: np.ndarray  # (T,)
    agreement: np.ndarray  # (T, lags)


class SpeakingFaceFinder:
    """Give it a recording's passages in order. It learns the offset of the sound, and how well each face agrees."""

    def __init__(self) -> None:
        self._lag_scores = np.where(_LAGS != 0, -_OUT_OF_STEP_COST, 0.0)
        self._history: dict[Face, tuple[float, int]] = {}  # the sum of a face's scores while it spoke, and the frames

    def find(self, passage: Sequence[Mouths], samples: np.ndarray) -> list[Face | None]:
        """The face for each frame. `samples` start with the passage. With no sound, it is the one that moves most."""
        if not (samples.any() and any(passage)):
            return most_moving_faces(passage)
        tracks = _tracks(passage, samples)
        levels = _levels_db(samples, len(passage))
        is_loud = levels > _LOUD_DB
        scores = _scores(tracks, levels, self._nobody_score(tracks))
        path, lag_scores = _best_path(scores, _change_costs(tracks, is_loud), self._lag_prior())
        lag = int(lag_scores.argmax())
        self._lag_scores += lag_scores - self._lag_prior()
        self._lag_scores = np.maximum(self._lag_scores - self._lag_scores.max(), -_MAX_LAG_COST)
        speakers: list[Face | None] = [None] * len(passage)
        for number, track in enumerate(tracks):
            is_chosen = path == number
            if not _is_still(track, is_chosen & is_loud, lag):
                for frame in np.flatnonzero(is_chosen):
                    speakers[frame] = track.face
                total, frames = self._history.get(track.face, (0.0, 0))
                self._history[track.face] = (total + track.agreement[is_chosen, lag].sum(), frames + is_chosen.sum())
        return speakers

    def _nobody_score(self, tracks: list[_Track]) -> float:
        """In clear sound. Once all the faces have agreed well, it takes less to show that none of them speaks."""
        histories = (self._history.get(track.face, (0.0, 0)) for track in tracks)
        lowest_mean = min(total / (frames + _PRIOR_FRAMES) for total, frames in histories)
        return (_WRONG_FACE_SCORE + float(np.clip(lowest_mean, 0, -_WRONG_FACE_SCORE))) / 2

    def _lag_prior(self) -> np.ndarray:
        """Speakers, and even sentences, differ by a frame or two, so a lag is nearly as likely as its neighbours."""
        neighbours = sliding_window_view(np.pad(self._lag_scores, 2, "edge"), len(_LAG_NEIGHBOUR_COSTS))
        return (neighbours - _LAG_NEIGHBOUR_COSTS).max(axis=1)


def most_moving_faces(passage: Sequence[Mouths]) -> list[Face | None]:
    """Of faces on screen together, the one whose lips move most. A listener does not stand in while it is away."""
    faces = faces_in(passage)
    if len(faces) > 1:
        movement = _movement(passage)
        faces.sort(key=lambda face: -movement[face].sum())
    speakers: list[Face] = []
    for face in faces:
        if not any(face.overlaps(other) for other in speakers):
            speakers.append(face)
    return [next((face for face in speakers if face in mouths), None) for mouths in passage]


def _movement(passage: Sequence[Mouths]) -> dict[Face, np.ndarray]:
    movement = {face: np.zeros(len(passage)) for face in faces_in(passage)}
    for frame, (_, movements) in enumerate(with_movement(passage)):
        for face, value in movements.items():
            movement[face][frame] = value
    return movement


def _tracks(passage: Sequence[Mouths], samples: np.ndarray) -> list[_Track]:
    margin = _LAGS[-1]
    sound = np.pad(embed_sound(samples, len(passage)), ((margin, margin), (0, 0)))
    tracks = []
    for face, movement in _movement(passage).items():
        frames = np.flatnonzero([face in mouths for mouths in passage])
        lips = embed_lips(np.array([mouths[face].patch for mouths in passage if face in mouths]))
        scores = np.full((len(passage), len(_LAGS)), -np.inf)
        scores[frames] = np.stack([agreement(lips, sound[frames + margin + lag]) for lag in _LAGS], axis=1)
        tracks.append(_Track(face, slice(int(frames[0]), int(frames[-1]) + 1), _averaged(movement), scores))
    return tracks


def _averaged(movement: np.ndarray) -> np.ndarray:
    window = np.full(_MOVEMENT_FRAMES, 1 / _MOVEMENT_FRAMES)
    return np.convolve(movement, window)[_MOVEMENT_FRAMES // 2 :][: len(movement)]


def _levels_db(samples: np.ndarray, frames: int) -> np.ndarray:
    """Each frame's level, with the passage's loud parts at 0 dB."""
    length = frames * SAMPLES_PER_FRAME
    padded = np.pad(samples[:length], (0, max(0, length - len(samples))))
    levels = 10 * np.log10(np.square(padded).reshape(frames, -1).mean(axis=1) + 1e-12)
    return levels - np.percentile(levels, 95)


def _scores(tracks: list[_Track], levels: np.ndarray, nobody_if_clear: float) -> np.ndarray:
    """(T, states, lags). The states are the tracks, and then nobody."""
    activity = np.minimum(np.stack([track.movement for track in tracks], axis=1) / _MOVEMENT_OF_SPEECH, 1)
    stillness = activity.max(axis=1, keepdims=True) - activity
    faces = np.stack([track.agreement for track in tracks], axis=1) + _STILLER_FACE_SCORE * stillness[:, :, None]
    range_db = -np.percentile(levels, 10)
    nobody = np.interp(range_db, (_NOISY_RANGE_DB, _CLEAR_RANGE_DB), (_NOBODY_SCORE_IF_NOISY, nobody_if_clear))
    return np.concatenate([faces, np.full((len(faces), 1, len(_LAGS)), nobody)], axis=1)


def _change_costs(tracks: list[_Track], is_loud: np.ndarray) -> np.ndarray:
    """(T, states): the cost of entering a state from another one. A face that has just appeared is free."""
    usual = np.where(is_loud, _CHANGE_COST_IN_SPEECH, _CHANGE_COST_IN_A_PAUSE)
    costs = np.tile(usual[:, None], len(tracks) + 1)
    for track in tracks:
        costs[track.frames.stop : track.frames.stop + 1, -1] = 0  # a listener does not stand in for a face that left
    for number, track in enumerate(tracks):
        costs[track.frames.start, number] = 0
        costs[track.frames.start, -1] = _NOBODY_COST
    return costs


def _best_path(scores: np.ndarray, change_costs: np.ndarray, lag_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The state in each frame, and the score of the best path at each lag."""
    frames, states, lags = scores.shape
    totals = scores[0] - change_costs[0][:, None] + lag_scores
    came_from = np.zeros((frames, states, lags), np.int16)
    for frame in range(1, frames):
        after_change = totals.max(axis=0) - change_costs[frame][:, None]
        came_from[frame] = np.where(totals >= after_change, np.arange(states)[:, None], totals.argmax(axis=0))
        totals = np.maximum(totals, after_change) + scores[frame]
    state, lag = np.unravel_index(totals.argmax(), totals.shape)
    path = np.zeros(frames, int)
    for frame in reversed(range(frames)):
        path[frame] = state
        state = came_from[frame, state, lag]
    return path, totals.max(axis=0)


def _is_still(track: _Track, frames: np.ndarray, lag: int) -> bool:
    """Whether the lips rest through the flagged frames."""
    if frames.sum() < _MIN_LOUD_FRAMES_IF_STILL or track.agreement[frames, lag].sum() >= _MIN_AGREEMENT_IF_STILL:
        return False
    return bool(np.percentile(track.movement[frames], _STILL_PERCENTILE) < _MOVEMENT_OF_REST)

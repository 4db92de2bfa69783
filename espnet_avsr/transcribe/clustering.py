"""Grouping short stretches of speech by speaker, from their voices, their faces and their channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.transcribe.recording import FaceRun

# Similarity is the mean dot product of embeddings. It is about 0.7 within a voice, and 0.5 between two.
_SAME_SPEAKER = 0.59
_SAME_SPEAKER_IF_BRIEF = 0.53  # a few seconds are more often an odd moment than another person
_BRIEF_SECONDS = 4.0

# Clear voices are surer than the choice of a face. Faces count fully only if the voices fail to keep them apart.
_SAME_FACE_BONUS = 0.1
_OTHER_PERSON_PENALTY = 0.3  # for faces that were on screen together, and for two channels
_FACE_WEIGHTS = (0.25, 1.0)
_MAX_MIXED_PAIRS = 0.3  # the fraction of a speaker's pairs of stretches that may show two different people

_MIN_SEED_SECONDS = 1.0  # the embeddings of shorter stretches are too unsure to found a speaker
_MAX_SEEDS = 3000
_ROWS_AT_ONCE = 500

_FULL_WEIGHT_SECONDS = 1.6
_PAUSE_SECONDS = 0.3
_CHANGE_COST_AFTER_A_PAUSE = 0.01
_CHANGE_COST_IN_SPEECH = 0.05


@dataclass(frozen=True)
class Stretch:
    """Up to about two seconds of one speaker, from one frame to another. `voice` is zero if there is no sound.

    `face` is the one that seemed to speak, and `faces_on_screen` are all that there were.
    """

    start: int
    stop: int
    channel: int
    face: FaceRun | None
    voice: np.ndarray
    faces_on_screen: tuple[FaceRun, ...] = ()

    @property
    def seconds(self) -> float:
        return (self.stop - self.start) / FRAME_RATE


def cluster_speakers(stretches: Sequence[Stretch], count: int | None) -> list[int]:
    """A speaker's number for each stretch, from 0 in the order of appearance. A `count` of None is found."""
    if count == 1 or len(stretches) < 2:
        return [0] * len(stretches)
    seeds = _seeds(stretches, count or 2)
    _, are_two_people = _face_relations(seeds, seeds)
    for face_weight in _FACE_WEIGHTS:
        clusters = _clusters(seeds, _similarities(seeds, seeds, face_weight), count)
        if all(are_two_people[np.ix_(members, members)].mean() <= _MAX_MIXED_PAIRS for members in clusters):
            break
    means = np.zeros((len(seeds), len(clusters)), np.float32)
    for number, members in enumerate(clusters):
        means[members, number] = 1 / len(members)
    batches = (stretches[start : start + _ROWS_AT_ONCE] for start in range(0, len(stretches), _ROWS_AT_ONCE))
    scores = np.concatenate([_similarities(batch, seeds, face_weight) @ means for batch in batches])
    labels = _smoothed_labels(stretches, scores)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return [numbers[label] for label in labels]


def _seeds(stretches: Sequence[Stretch], fewest: int) -> list[Stretch]:
    """The stretches that found the speakers. There is a limit to them, so that time and memory grow linearly."""
    seeds = [stretch for stretch in stretches if stretch.seconds >= _MIN_SEED_SECONDS]
    if len(seeds) < fewest:
        seeds = list(stretches)
    return seeds[:: -(-len(seeds) // _MAX_SEEDS)]


def _similarities(rows: Sequence[Stretch], columns: Sequence[Stretch], face_weight: float) -> np.ndarray:
    voices, other_voices = (np.array([stretch.voice for stretch in side]) for side in (rows, columns))
    both_have_sound = np.outer(voices.any(axis=1), other_voices.any(axis=1))
    similarity = np.where(both_have_sound, voices @ other_voices.T, _SAME_SPEAKER)
    is_same_face, are_two_people = _face_relations(rows, columns)
    faces = _SAME_FACE_BONUS * is_same_face - _OTHER_PERSON_PENALTY * are_two_people
    on_two_channels = np.not_equal.outer([row.channel for row in rows], [column.channel for column in columns])
    return similarity + face_weight * faces - _OTHER_PERSON_PENALTY * on_two_channels


def _face_relations(rows: Sequence[Stretch], columns: Sequence[Stretch]) -> tuple[np.ndarray, np.ndarray]:
    """For each pair: whether they have the same face, and whether they have two that were on screen together."""
    face, first, last = np.array([_identity(row) for row in rows]).T[:, :, None]
    other_face, other_first, other_last = np.array([_identity(column) for column in columns]).T[:, None, :]
    on_one_channel = np.equal.outer([row.channel for row in rows], [column.channel for column in columns])
    comparable = on_one_channel & (face != 0) & (other_face != 0)  # each channel tracks the faces anew
    on_screen_together = (first <= other_last) & (other_first <= last)
    return comparable & (face == other_face), comparable & (face != other_face) & on_screen_together


def _identity(stretch: Stretch) -> tuple[int, int, int]:
    """A number for its face, or 0 for none, and that face's first and last frame on screen."""
    if stretch.face is None:
        return 0, 0, 0
    face = stretch.face.face
    return id(face), face.first, face.last


def _clusters(seeds: list[Stretch], similarity: np.ndarray, count: int | None) -> list[np.ndarray]:
    """The indices of each speaker's seeds, by average linkage. Odd seeds belong to nobody."""
    from scipy.cluster.hierarchy import fcluster, linkage

    seconds = np.array([seed.seconds for seed in seeds])
    highest = similarity.max()
    tree = linkage(highest - similarity[np.triu_indices(len(seeds), 1)], "average")

    def longest_first(labels: np.ndarray) -> list[np.ndarray]:
        clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        return sorted(clusters, key=lambda members: -seconds[members].sum())

    if count:  # cut the tree lower until it has that many speakers with something to say
        enough_seconds = min(_BRIEF_SECONDS, seconds.sum() / (4 * count))
        for parts in range(count, min(len(seeds), 10 * count) + 1):
            clusters = longest_first(fcluster(tree, parts, "maxclust"))[:count]
            if seconds[clusters[-1]].sum() >= enough_seconds:
                return clusters
        return longest_first(fcluster(tree, count, "maxclust"))

    speakers: list[np.ndarray] = []
    for members in longest_first(fcluster(tree, highest - _SAME_SPEAKER, "distance")):
        nearest = max((similarity[np.ix_(members, speaker)].mean() for speaker in speakers), default=0.0)
        if seconds[members].sum() >= _BRIEF_SECONDS or nearest < _SAME_SPEAKER_IF_BRIEF:
            speakers.append(members)
    return speakers


def _smoothed_labels(stretches: Sequence[Stretch], scores: np.ndarray) -> list[int]:
    """The Viterbi algorithm over `scores` (stretches, speakers). People seldom take over without a pause."""
    speakers = np.arange(scores.shape[1])
    totals = np.zeros(len(speakers))
    came_from = []
    for number, stretch in enumerate(stretches):
        previous = stretches[max(number - 1, 0)]
        follows_a_pause = (stretch.start - previous.stop) / FRAME_RATE >= _PAUSE_SECONDS
        cost = _CHANGE_COST_AFTER_A_PAUSE if follows_a_pause else _CHANGE_COST_IN_SPEECH
        after_change = totals.max() - (cost if stretch.channel == previous.channel else 0)
        came_from.append(np.where(totals >= after_change, speakers, totals.argmax()))
        totals = np.maximum(totals, after_change) + scores[number] * min(1, stretch.seconds / _FULL_WEIGHT_SECONDS)
    labels = [int(totals.argmax())]
    for origins in reversed(came_from[1:]):
        labels.append(int(origins[labels[-1]]))
    return labels[::-1]

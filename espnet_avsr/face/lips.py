"""Lip crops of the face that is speaking."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import av
import cv2
import numpy as np

from espnet_avsr.face.tracking import Face, track_faces
from espnet_avsr.media.picture import Picture
from espnet_avsr.media.source import CROP_SCALE, FRAME_RATE

_PASSAGE = 20 * FRAME_RATE  # crops wait this long at most for the choice of speaker
_SYLLABLE = 3  # frames

type Mouths = dict[Face, av.VideoFrame]


def crop_lips(
    pictures: Iterable[Picture | None], size: int, scale: float = CROP_SCALE
) -> Iterator[av.VideoFrame | None]:
    """A crop for each picture, or None where the speaker's face does not show."""
    for passage in batched(crop_mouths(pictures, size, scale), _PASSAGE):
        yield from speakers_lips(passage)


def crop_mouths(pictures: Iterable[Picture | None], size: int, scale: float = CROP_SCALE) -> Iterator[Mouths]:
    """The crop of every face in each picture."""
    for picture, poses in track_faces(pictures):
        yield {face: picture.colour(p.mouth, p.axis * scale, size, size) for face, p in poses.items() if picture}


def speakers_lips(passage: Sequence[Mouths]) -> list[av.VideoFrame | None]:
    """Of faces on screen together, the one whose lips move most. A listener does not stand in while it is away."""
    faces, moved = list(dict.fromkeys(face for mouths in passage for face in mouths)), defaultdict[Face, float](float)
    for _, movements in with_movement(passage if len(faces) > 1 else ()):
        for face, movement in movements.items():
            moved[face] += movement
    speakers: list[Face] = []
    for face in sorted(faces, key=lambda face: -moved[face]):
        if all(face.last < other.first or other.last < face.first for other in speakers):
            speakers.append(face)
    return [next((mouths[face] for face in speakers if face in mouths), None) for mouths in passage]


def with_movement(frames: Iterable[Mouths]) -> Iterator[tuple[Mouths, dict[Face, float]]]:
    """How much each mouth's range of greys changes in a syllable: teeth and shadow change it, and a nod does not."""
    recent = deque[dict[Face, np.ndarray]]([{}] * _SYLLABLE, _SYLLABLE)
    for mouths in frames:
        greys, earlier = {face: _greys(crop) for face, crop in mouths.items()}, recent[0]
        yield (
            mouths,
            {face: float(np.square(own - earlier[face]).mean()) for face, own in greys.items() if face in earlier},
        )
        recent.append(greys)


def _greys(crop: av.VideoFrame) -> np.ndarray:
    small = cv2.resize(crop.to_ndarray()[: crop.height], (32, 32), interpolation=cv2.INTER_AREA)
    greys = np.sort(small[9:24, 6:26], axis=None).astype(float)
    return greys / (greys.mean() + 1)

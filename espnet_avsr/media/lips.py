"""Lip crops of the face that is speaking."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched

import av
import cv2
import numpy as np

from espnet_avsr.media.picture import Picture
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.media.tracking import Face, track_faces

CROP_SIDE = 1.4  # in distances between the eyes
_PASSAGE = 20 * FRAME_RATE  # crops wait this long at most for the choice of speaker

type Mouths = dict[Face, av.VideoFrame]


def crop_lips(pictures: Iterable[Picture | None], size: int) -> Iterator[av.VideoFrame | None]:
    """A crop for each picture, or None where the speaker's face does not show."""
    every_mouth = (
        {face: picture.colour(pose.mouth, pose.axis * CROP_SIDE, size, size) for face, pose in poses.items() if picture}
        for picture, poses in track_faces(pictures)
    )
    for passage in batched(every_mouth, _PASSAGE):
        speakers = _speakers(passage)
        for mouths in passage:
            yield next((mouths[face] for face in speakers if face in mouths), None)


def _speakers(passage: Iterable[Mouths]) -> list[Face]:
    """Of faces on screen together, the one whose lips move most. A listener does not stand in while it is away."""
    crops = defaultdict(list)
    for mouths in passage:
        for face, crop in mouths.items():
            crops[face].append(crop)
    speakers: list[Face] = []
    for face in sorted(crops, key=lambda face: -_movement(crops[face])) if len(crops) > 1 else crops:
        if all(face.last < other.first or other.last < face.first for other in speakers):
            speakers.append(face)
    return speakers


def _movement(crops: list[av.VideoFrame]) -> float:
    """How much the mouth's range of greys changes within a syllable: teeth and shadow change it, and a nod does not."""
    small = [cv2.resize(crop.to_ndarray()[: crop.height], (32, 32), interpolation=cv2.INTER_AREA) for crop in crops]
    greys = np.sort(np.array(small, float)[:, 9:24, 6:26].reshape(len(crops), -1))
    greys /= greys.mean(1, keepdims=True) + 1
    return np.square(greys[3:] - greys[:-3]).mean(1).sum()

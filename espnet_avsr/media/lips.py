"""Lip crops of the face that is speaking."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched

import av
import numpy as np

from espnet_avsr.media.picture import Picture
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.media.tracking import Face, track_faces

CROP_SIDE = 1.4  # in distances between the eyes
_PASSAGE = 20 * FRAME_RATE  # crops wait this long at most for the choice of speaker

type Mouths = dict[Face, tuple[av.VideoFrame, float]]


def crop_lips(pictures: Iterable[Picture | None], size: int) -> Iterator[av.VideoFrame | None]:
    """A crop for each picture, or None where the speaker's face does not show."""
    for passage in batched(_mouths(pictures, size), _PASSAGE):
        speakers = _speakers(passage)
        for mouths in passage:
            yield next((mouths[face][0] for face in speakers if face in mouths), None)


def _mouths(pictures: Iterable[Picture | None], size: int) -> Iterator[Mouths]:
    """For each picture, every face's crop and how far its lips are apart."""
    for picture, poses in track_faces(pictures):
        yield {
            face: (picture.colour(pose.mouth, pose.axis * CROP_SIDE, size, size), pose.opening)
            for face, pose in poses.items()
            if picture
        }


def _speakers(passage: Iterable[Mouths]) -> list[Face]:
    """Of faces on screen together, the one whose lips move most. A listener does not stand in while it is away."""
    openings = defaultdict(list)
    for mouths in passage:
        for face, (_, opening) in mouths.items():
            openings[face].append(opening)
    speakers: list[Face] = []
    for face in sorted(openings, key=lambda face: -np.abs(np.diff(openings[face])).sum()):
        if all(face.last < other.first or other.last < face.first for other in speakers):
            speakers.append(face)
    return speakers

"""The lip crops of an utterance, or of a whole video."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched

import av
import numpy as np

from espnet_avsr.face.mouths import Mouths, crop_mouths
from espnet_avsr.face.speaking import SpeakingFaceFinder, most_moving_faces
from espnet_avsr.face.tracking import Face
from espnet_avsr.media.picture import Picture
from espnet_avsr.media.source import CROP_SCALE, FRAME_RATE

_PASSAGE_FRAMES = 20 * FRAME_RATE  # crops wait this long at most for the choice of speaker

type SoundOfFrames = Callable[[int, int], np.ndarray]  # the samples from one frame to another


def crop_lips(
    pictures: Iterable[Picture | None], size: int, scale: float = CROP_SCALE, sound: SoundOfFrames | None = None
) -> Iterator[av.VideoFrame | None]:
    """A crop for each picture, or None where the speaker's face does not show.

    A face that is alone is taken for the speaker's. `sound` is read only to choose among faces that show together.
    """
    finder = SpeakingFaceFinder()
    start = 0
    for passage in batched(crop_mouths(pictures, size, scale), _PASSAGE_FRAMES):
        speakers: list[Face | None] = []
        if sound and any(len(mouths) > 1 for mouths in passage):
            speakers = finder.find(passage, sound(start, start + len(passage)))
        yield from crops_of(speakers if any(speakers) else most_moving_faces(passage), passage)
        start += len(passage)


def crops_of(speakers: Sequence[Face | None], passage: Sequence[Mouths]) -> list[av.VideoFrame | None]:
    return [mouths[face].crop if face else None for face, mouths in zip(speakers, passage, strict=True)]

"""The mouth of every face in each frame, and how much it moves."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import tee

import av
import cv2
import numpy as np

from espnet_avsr.face.agreement import LIPS_IN_PATCH, PATCH_SIDE
from espnet_avsr.face.landmarks import Pose
from espnet_avsr.face.mouth_crops import whole_frames
from espnet_avsr.face.tracking import Face, track_faces
from espnet_avsr.media.picture import Picture, View
from espnet_avsr.media.source import CROP_SCALE

MOVING_LIPS = 1.3e-4  # smoothed movement; on GRID, 95% of speech is above it, and 90% of rest below
_LIVELY_PERCENTILE = 95
_USUAL_LIVELY_MOVEMENT = 6 * MOVING_LIPS
_SYLLABLE_FRAMES = 3
_HEAD_HALF_WIDTH = 2.0  # eye distances, with enough around the face for the detector to find it again
_HEAD_HALF_HEIGHT = 2.5


@dataclass(frozen=True)
class Mouth:
    """`crop` is for the model. `standard_crop` shows CROP_SCALE eye distances, whatever the model wants."""

    crop: av.VideoFrame
    standard_crop: av.VideoFrame
    pose: Pose
    view: View

    @cached_property
    def patch(self) -> np.ndarray:
        """A small grey image."""
        luma = self.standard_crop.to_ndarray()[: self.standard_crop.height]
        return cv2.resize(luma, (PATCH_SIDE, PATCH_SIDE), interpolation=cv2.INTER_AREA)

    @property
    def head_box(self) -> np.ndarray:
        """Left, top, right and bottom, as fractions of the picture's width and height."""
        centre = np.array([self.pose.centre.real, self.pose.centre.imag])
        half = np.array([_HEAD_HALF_WIDTH, _HEAD_HALF_HEIGHT]) * abs(self.pose.axis)
        corners = np.array([centre - half, centre + half]) / (self.view.width, self.view.height)
        return corners.ravel().clip(0, 1)


type Mouths = dict[Face, Mouth]  # in one frame


def crop_mouths(pictures: Iterable[Picture | None], size: int, scale: float = CROP_SCALE) -> Iterator[Mouths]:
    """Crops are `size` pixels wide, and show `scale` times the distance between the eyes."""
    for picture, poses in track_faces(pictures):
        yield {face: _mouth(picture, pose, size, scale) for face, pose in poses.items()} if picture else {}


def whole_mouths(pictures: Iterable[Picture | None], size: int) -> Iterator[Mouths]:
    """For a video that shows only a mouth already. It counts as one face in each stretch that is not blank."""
    face = None
    own_pictures, pictures_to_scale = tee(pictures)
    for index, (picture, crop) in enumerate(zip(own_pictures, whole_frames(pictures_to_scale, size), strict=True)):
        if picture is None or crop is None:
            face = None
            yield {}
            continue
        centre = complex(picture.view.width, picture.view.height) / 2
        pose = Pose(centre, picture.view.width / CROP_SCALE, centre)
        face = face or Face(picture, index, pose)
        face.last = index
        yield {face: Mouth(crop, crop, pose, picture.view)}


def with_movement(frames: Iterable[Mouths]) -> Iterator[tuple[Mouths, dict[Face, float]]]:
    """How much each mouth's range of greys changes in a syllable: teeth and shadow change it, and a nod does not."""
    recent = deque[dict[Face, np.ndarray]]([{}] * _SYLLABLE_FRAMES, _SYLLABLE_FRAMES)
    for mouths in frames:
        greys = {face: _sorted_greys(mouth.patch) for face, mouth in mouths.items()}
        earlier = recent[0]
        movement = {face: float(np.square(greys[face] - earlier[face]).mean()) for face in greys if face in earlier}
        yield mouths, movement
        recent.append(greys)


def lip_activity(movements: Sequence[dict[Face, float]]) -> np.ndarray:
    """The movement of the most active face in each frame. That of people who speak with little of it is scaled up."""
    activity = np.zeros(len(movements))
    for face in faces_in(movements):
        frames = [number for number, own in enumerate(movements) if face in own]
        values = np.array([movements[number][face] for number in frames])
        lively = np.percentile(values, _LIVELY_PERCENTILE)
        gain = max(1.0, _USUAL_LIVELY_MOVEMENT / lively) if lively > MOVING_LIPS else 1.0
        activity[frames] = np.maximum(activity[frames], gain * values)
    return activity


def faces_in(frames: Iterable[Mapping[Face, object]]) -> list[Face]:
    """In the order in which they appear."""
    return list(dict.fromkeys(face for faces in frames for face in faces))


def _mouth(picture: Picture, pose: Pose, size: int, scale: float) -> Mouth:
    crop = picture.colour(pose.mouth, pose.axis * scale, size, size)
    if scale == CROP_SCALE:
        return Mouth(crop, crop, pose, picture.view)
    return Mouth(crop, picture.colour(pose.mouth, pose.axis * CROP_SCALE, PATCH_SIDE, PATCH_SIDE), pose, picture.view)


def _sorted_greys(patch: np.ndarray) -> np.ndarray:
    greys = np.sort(patch[LIPS_IN_PATCH], axis=None).astype(float)
    return greys / (greys.mean() + 1)

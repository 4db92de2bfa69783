"""Following faces: the detector runs now and then, landmarks every few frames, and thumbnails check the others."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import cv2
import numpy as np

from espnet_avsr.face import landmarks
from espnet_avsr.face.landmarks import BOX_SIDE, Pose
from espnet_avsr.media.picture import Picture

_FRAMES_BETWEEN_FITS = 5
_FRAMES_BETWEEN_SEARCHES = 100
_FRAMES_BETWEEN_SEARCHES_WITH_NO_FACE = 8
_LONGEST_BRIDGED_GAP_FRAMES = 5
_SMOOTHING_FRAMES = 6  # on each side
_SMOOTHING_WINDOW = np.arange(-_SMOOTHING_FRAMES, _SMOOTHING_FRAMES + 1)
_LOOK_AHEAD_FRAMES = _SMOOTHING_FRAMES + _FRAMES_BETWEEN_FITS

# Distances between two poses, in eye distances.
_REFIT_DISTANCE = 0.1  # a fit leans towards the pose that it starts from, so after such a move it is repeated
_JUMP_DISTANCE = 0.4  # further than this is another shot, and is not smoothed over
_SAME_PLACE_DISTANCE = 1.0

# Mean changes of grey level between two thumbnails of the whole picture.
_CUT_CHANGE = 6.0
_STILL_PICTURE_CHANGE = 1.0
_USUAL_CHANGE_DECAY = 0.8  # for each frame

# Correlations between two thumbnails of a face.
_UNMOVED_CORRELATION = 0.9
_SAME_FACE_CORRELATION = 0.8
_THUMBNAIL_PIXELS = 24
_THUMBNAIL_SIDE = 0.8  # of the detector's box

_MIN_FACE_PIXELS = 40  # the lips of a smaller face cannot be read
_MIN_FACE_FRACTION = 1 / 16  # of the picture's shorter side
_FIRST_SEARCH_FRACTION = 1 / 4
_MIN_RELATIVE_FACE_SIZE = 0.6  # of the largest face; smaller ones are in the background
_WORTHWHILE_SIZE_STEP = 0.8  # a finer search must look for faces at most this much of the last one's size


class Face:
    """One face within one shot, from frame `first` to frame `last`."""

    def __init__(self, picture: Picture, index: int, pose: Pose) -> None:
        self.first = index
        self.last = index
        self._fits: deque[tuple[int, Pose]] = deque(maxlen=2 * _LOOK_AHEAD_FRAMES + 2)
        self.resume(picture, index, pose)

    @property
    def pose(self) -> Pose:
        """The latest one that was fitted."""
        return self._fits[-1][1]

    def overlaps(self, other: "Face") -> bool:
        """Whether the two were on screen together, and so are different people."""
        return self.first <= other.last and other.first <= self.last

    def resume(self, picture: Picture, index: int, pose: Pose) -> None:
        """Go on from where the detector has found the face."""
        self._record(picture, index, pose)
        self._detected_thumbnail = self._thumbnail

    def follow(self, picture: Picture, index: int) -> None:
        """Move `last` on to this frame, unless the face is lost."""
        is_fit_due = index - self._fits[-1][0] >= _FRAMES_BETWEEN_FITS
        if not is_fit_due and _face_thumbnail(picture, self.pose) @ self._thumbnail > _UNMOVED_CORRELATION:
            self.last = index
            return
        pose = landmarks.fit(picture, self.pose)
        if _distance(self.pose, pose) > _REFIT_DISTANCE:
            pose = landmarks.fit(picture, pose)
        if _distance(self.pose, pose) >= _JUMP_DISTANCE:
            return
        # Landmarks can be fitted to anything, so a face that looks different must pass the detector again.
        thumbnail = _face_thumbnail(picture, pose)
        if thumbnail @ self._detected_thumbnail < _SAME_FACE_CORRELATION:
            if not landmarks.is_face(picture, pose):
                return
            self._detected_thumbnail = thumbnail
        self._record(picture, index, pose)

    def smoothed(self, index: int) -> Pose:
        """The mean pose over the half second around a frame."""
        fit_frames = [frame for frame, _ in self._fits]

        def mean(values: list[complex]) -> complex:
            return complex(np.interp(index + _SMOOTHING_WINDOW, fit_frames, values).sum()) / len(_SMOOTHING_WINDOW)

        poses = [pose for _, pose in self._fits]
        return Pose(mean([p.centre for p in poses]), mean([p.axis for p in poses]), mean([p.mouth for p in poses]))

    def _record(self, picture: Picture, index: int, pose: Pose) -> None:
        self._fits.append((index, pose))
        self._thumbnail = _face_thumbnail(picture, pose)
        self.last = index


def track_faces(pictures: Iterable[Picture | None]) -> Iterator[tuple[Picture | None, dict[Face, Pose]]]:
    """Each picture with the smoothed pose of every face in it."""
    tracker = _Tracker()
    waiting: deque[Picture | None] = deque()
    for index, picture in enumerate(chain(pictures, repeat(None, _LOOK_AHEAD_FRAMES))):
        if picture is not None:
            tracker.add(picture, index)
        waiting.append(picture)
        if (finished := index - _LOOK_AHEAD_FRAMES) >= 0:
            yield waiting.popleft(), {face: face.smoothed(finished) for face in tracker.faces_at(finished)}


class _Tracker:
    """Takes a recording's frames in order. Its result for a frame is final _LOOK_AHEAD_FRAMES later."""

    def __init__(self) -> None:
        self._recent: list[Face] = []  # those that a frame which is not yet final may hold
        self._followed: list[Face] = []
        self._previous_thumbnail: np.ndarray | None = None
        self._searched_thumbnail: np.ndarray | None = None
        self._searched_at = 0
        self._usual_change = 0.0

    def faces_at(self, index: int) -> list[Face]:
        return [face for face in self._recent if face.first <= index <= face.last]

    def add(self, picture: Picture, index: int) -> None:
        thumbnail = picture.thumbnail()
        is_cut = self._is_cut(thumbnail)
        self._recent = [face for face in self._recent if index - face.last <= _LOOK_AHEAD_FRAMES + 1]
        if is_cut:
            self._followed = []
        self._followed = [face for face in self._followed if index - face.last <= _LONGEST_BRIDGED_GAP_FRAMES + 1]
        for face in self._followed:
            face.follow(picture, index)

        interval = _FRAMES_BETWEEN_SEARCHES if self._followed else _FRAMES_BETWEEN_SEARCHES_WITH_NO_FACE
        is_due = index - self._searched_at >= interval
        has_lost_a_face = any(face.last < index for face in self._followed)
        if is_cut or has_lost_a_face or (is_due and self._has_changed_since_the_search(thumbnail)):
            self._searched_thumbnail = thumbnail
            self._searched_at = index
            self._search(picture, index)

    def _has_changed_since_the_search(self, thumbnail: np.ndarray) -> bool:
        return _change(thumbnail, self._searched_thumbnail) > _STILL_PICTURE_CHANGE

    def _is_cut(self, thumbnail: np.ndarray) -> bool:
        """A cut stands out from the changes before it, which are large too under a hand-held camera."""
        change = _change(thumbnail, self._previous_thumbnail)
        limit = _CUT_CHANGE + 2 * self._usual_change
        self._previous_thumbnail = thumbnail
        self._usual_change = max(min(change, limit / 2), _USUAL_CHANGE_DECAY * self._usual_change)
        return change > limit

    def _search(self, picture: Picture, index: int) -> None:
        for found in _find_faces(picture, [face.pose for face in self._followed]):
            near = next((face for face in self._followed if _distance(face.pose, found) < _SAME_PLACE_DISTANCE), None)
            if near and near.last == index:
                continue
            pose = landmarks.fit(picture, landmarks.fit(picture, found))
            if near and _distance(near.pose, pose) < _JUMP_DISTANCE:
                near.resume(picture, index, pose)
            else:
                new_face = Face(picture, index, pose)
                self._recent.append(new_face)
                self._followed = [*(face for face in self._followed if face is not near), new_face]


def _find_faces(picture: Picture, known: list[Pose]) -> list[Pose]:
    """Search for large faces first, which is fast, and then for smaller ones while those could still matter."""
    side = min(picture.view.width, picture.view.height)

    def smallest_that_matters(poses: list[Pose], if_no_face: float) -> float:
        """A face's width in pixels."""
        width = max((_MIN_RELATIVE_FACE_SIZE * BOX_SIDE * abs(pose.axis) for pose in poses), default=if_no_face)
        return max(_MIN_FACE_PIXELS, side * _MIN_FACE_FRACTION, min(side * _FIRST_SEARCH_FRACTION, width))

    smallest = smallest_that_matters(known, side)
    while True:
        found = landmarks.detect(picture, smallest)
        finer = smallest_that_matters(found or known, smallest / 2)
        if finer > _WORTHWHILE_SIZE_STEP * smallest:
            return found
        smallest = finer


def _face_thumbnail(picture: Picture, pose: Pose) -> np.ndarray:
    """As a unit vector with a mean of zero, so that the dot product of two is their correlation."""
    patch = picture.grey(pose.centre, pose.axis * BOX_SIDE * _THUMBNAIL_SIDE, _THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS)
    vector = patch.ravel().astype(np.float32)
    vector -= vector.sum() / vector.size
    return vector / (np.sqrt(vector @ vector) + 1e-6)


def _distance(a: Pose, b: Pose) -> float:
    return abs(a.centre - b.centre) / abs(a.axis)


def _change(thumbnail: np.ndarray, earlier: np.ndarray | None) -> float:
    return np.inf if earlier is None else cv2.norm(thumbnail, earlier, cv2.NORM_L1) / thumbnail.size

"""Following faces: detect now and then, fit landmarks every few frames, and check each frame at a glance."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import cv2
import numpy as np

from espnet_avsr.face import landmarks
from espnet_avsr.face.landmarks import BOX, Pose
from espnet_avsr.media.picture import Picture

# Times are in frames.
_FIT_EVERY = 5
_SMOOTH = 6  # on each side
_BRIDGE = 5
_SEARCH_EVERY, _SEARCH_EVERY_IF_EMPTY = 100, 8
_LOOK_AHEAD = _SMOOTH + _FIT_EVERY

_JUMP = 0.4  # eye distances between two fits; further than this is another shot, and is not smoothed over
_CUT, _STATIC = 6.0, 1.0  # mean change of grey level
_UNMOVED, _SAME_FACE = 0.9, 0.8  # correlation of two looks at a face
_SMALLEST_FACE = 40  # pixels; below it the lips are a smear
_WINDOW = np.arange(-_SMOOTH, _SMOOTH + 1)


class Face:
    """One face within one shot."""

    def __init__(self, picture: Picture, index: int, pose: Pose) -> None:
        self.first = self.last = index
        self._fits: deque[tuple[int, Pose]] = deque(maxlen=2 * _LOOK_AHEAD + 2)
        self.resume(picture, index, pose)

    @property
    def pose(self) -> Pose:
        return self._fits[-1][1]

    def overlaps(self, other: "Face") -> bool:
        """Whether the two were on screen together, and so are different people."""
        return self.first <= other.last and other.first <= self.last

    def resume(self, picture: Picture, index: int, pose: Pose) -> None:
        """Take up the face where the detector has found it."""
        self._record(picture, index, pose)
        self._verified = self._look

    def follow(self, picture: Picture, index: int) -> None:
        """Move `last` on to this frame, unless the face is lost."""
        due = index - self._fits[-1][0] >= _FIT_EVERY
        if not due and _look(picture, self.pose) @ self._look > _UNMOVED:
            self.last = index
            return
        pose = landmarks.fit(picture, self.pose)
        if _distance(self.pose, pose) > 0.1:  # the fit is biased towards its start
            pose = landmarks.fit(picture, pose)
        if _distance(self.pose, pose) >= _JUMP:
            return
        # Landmarks fit anything, so a face that looks new must pass the detector again.
        if (look := _look(picture, pose)) @ self._verified < _SAME_FACE:
            if not landmarks.is_face(picture, pose):
                return
            self._verified = look
        self._record(picture, index, pose)

    def smoothed(self, index: int) -> Pose:
        """The mean pose over half a second."""
        times = [time for time, _ in self._fits]
        parts = zip(*((pose.centre, pose.axis, pose.mouth) for _, pose in self._fits), strict=True)
        return Pose(*(complex(np.interp(index + _WINDOW, times, part).sum()) / len(_WINDOW) for part in parts))

    def _record(self, picture: Picture, index: int, pose: Pose) -> None:
        self._fits.append((index, pose))
        self._look, self.last = _look(picture, pose), index


def track_faces(pictures: Iterable[Picture | None]) -> Iterator[tuple[Picture | None, dict[Face, Pose]]]:
    """Each picture with the smoothed pose of every face in it."""
    tracker, waiting = _Tracker(), deque[Picture | None]()
    for index, picture in enumerate(chain(pictures, [None] * _LOOK_AHEAD)):
        if picture is not None:
            tracker.add(picture, index)
        waiting.append(picture)
        if (settled := index - _LOOK_AHEAD) >= 0:
            yield waiting.popleft(), {face: face.smoothed(settled) for face in tracker.faces_at(settled)}


class _Tracker:
    """Takes a recording's frames in order. What it says of a frame is final _LOOK_AHEAD frames later."""

    def __init__(self) -> None:
        self._recent: list[Face] = []
        self._followed: list[Face] = []
        self._previous: np.ndarray | None = None
        self._searched: np.ndarray | None = None
        self._searched_at, self._usual_change = 0, 0.0

    def faces_at(self, index: int) -> list[Face]:
        return [face for face in self._recent if face.first <= index <= face.last]

    def add(self, picture: Picture, index: int) -> None:
        glance = picture.glance()
        cut = self._is_cut(glance)
        self._recent = [face for face in self._recent if index - face.last <= _LOOK_AHEAD + 1]
        self._followed = [face for face in self._followed if not cut and index - face.last <= _BRIDGE + 1]
        for face in self._followed:
            face.follow(picture, index)
        due = index - self._searched_at >= (_SEARCH_EVERY if self._followed else _SEARCH_EVERY_IF_EMPTY)
        lost = any(face.last < index for face in self._followed)
        if cut or lost or (due and _change(glance, self._searched) > _STATIC):
            self._searched, self._searched_at = glance, index
            self._search(picture, index)

    def _is_cut(self, glance: np.ndarray) -> bool:
        """A cut stands out from the changes before it, which are large too under a hand-held camera."""
        change, limit = _change(glance, self._previous), _CUT + 2 * self._usual_change
        self._previous, self._usual_change = glance, max(min(change, limit / 2), 0.8 * self._usual_change)
        return change > limit

    def _search(self, picture: Picture, index: int) -> None:
        for found in _find_faces(picture, [face.pose for face in self._followed]):
            near = next((face for face in self._followed if _distance(face.pose, found) < 1), None)
            if near and near.last == index:
                continue
            pose = landmarks.fit(picture, landmarks.fit(picture, found))
            if near and _distance(near.pose, pose) < _JUMP:
                near.resume(picture, index, pose)
            else:
                self._recent.append(Face(picture, index, pose))
                self._followed = [*(face for face in self._followed if face is not near), self._recent[-1]]


def _find_faces(picture: Picture, known: list[Pose]) -> list[Pose]:
    """Search small copies, each larger than the last, until every face that could rival the largest is found."""
    side = min(picture.view.width, picture.view.height)
    floor = max(_SMALLEST_FACE, side / 16)

    def rival(poses: list[Pose], otherwise: float) -> float:
        return max(floor, min(side / 4, max((0.6 * BOX * abs(pose.axis) for pose in poses), default=otherwise)))

    smallest = rival(known, side)
    while True:
        found = landmarks.detect(picture, smallest)
        if (finer := rival(found or known, smallest / 2)) > 0.8 * smallest:
            return found
        smallest = finer


def _look(picture: Picture, pose: Pose) -> np.ndarray:
    """A thumbnail of the face as a unit vector, so that the product of two is their correlation."""
    look = picture.grey(pose.centre, pose.axis * BOX * 0.8, 24, 24).ravel().astype(np.float32)
    look -= look.sum() / look.size
    return look / (np.sqrt(look @ look) + 1e-6)


def _distance(a: Pose, b: Pose) -> float:
    return abs(a.centre - b.centre) / abs(a.axis)


def _change(glance: np.ndarray, earlier: np.ndarray | None) -> float:
    return np.inf if earlier is None else cv2.norm(glance, earlier, cv2.NORM_L1) / glance.size

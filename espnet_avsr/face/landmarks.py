"""dlib's face detector and its 68 landmarks."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dlib
import numpy as np

from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.media.picture import Picture

_MODEL = "shape_predictor_68_face_landmarks.dat"
_MODEL_SHA256 = "fbdc2cb80eb9aa7a758672cbfdda32ba6300efe9b6e6c7a299ff7e736b11b92f"
_MODEL_URL = f"https://dlib.net/files/{_MODEL}.bz2"
_DETECTOR_WINDOW = 80

# Eye corners, bridge and base of the nose, which speech does not move, and where an upright face has them:
# in units of the distance between the eyes, from the centre of the detector's box.
_RIGID = [36, 39, 42, 45, 27, 33]
_UPRIGHT = np.array([-0.72, -0.29, 0.29, 0.72, 0, 0.78j]) - 0.51j
_CENTRED = _UPRIGHT - _UPRIGHT.mean()
BOX = 2.45  # the side of the detector's box in the same units
_PATCH, _PATCH_BOX = 180, 120


@dataclass(frozen=True)
class Pose:
    """Where a face is. `axis` is the vector from one eye to the other."""

    centre: complex
    axis: complex
    mouth: complex = 0j


def model_path() -> Path:
    """The landmark model: the user's, Debian's, or a checked copy from dlib's site."""
    if named := os.environ.get("AVSR_LANDMARKS"):
        if not Path(named).is_file():
            raise UserError(f"AVSR_LANDMARKS names {named}, which is not a file")
        return Path(named)
    if (debian := Path("/usr/share/dlib", _MODEL)).is_file():
        return debian
    return _download()


def _download() -> Path:
    import pooch

    folder = Path(pooch.os_cache("espnet-avsr"))
    try:
        if not (folder / _MODEL).is_file() or pooch.file_hash(folder / _MODEL) != _MODEL_SHA256:
            pooch.get_logger().setLevel("WARNING")
            (folder / f"{_MODEL}.bz2").unlink(missing_ok=True)
            (folder / _MODEL).unlink(missing_ok=True)
            pooch.retrieve(_MODEL_URL, None, f"{_MODEL}.bz2", folder, pooch.Decompress(name=_MODEL))
            if pooch.file_hash(folder / _MODEL) != _MODEL_SHA256:
                raise ValueError("wrong checksum")
    except (OSError, ValueError, EOFError) as error:
        raise UserError(
            f"dlib's landmark model is not installed, and {_MODEL_URL} gave none ({type(error).__name__}): "
            f"run 'sudo apt-get install libdlib-data', or set AVSR_LANDMARKS to a copy of {_MODEL}"
        ) from None
    return folder / _MODEL


@cache
def detector() -> dlib.fhog_object_detector:
    return dlib.get_frontal_face_detector()


@cache
def predictor() -> dlib.shape_predictor:
    try:
        return dlib.shape_predictor(str(path := model_path()))
    except RuntimeError as error:
        raise UserError(f"{path} is not dlib's 68-point landmark model: {first_line(error)}") from None


def detect(picture: Picture, smallest: float) -> list[Pose]:
    """The faces at least `smallest` pixels wide, roughly placed."""
    view, scale = picture.view, _DETECTOR_WINDOW / smallest
    centre, width, height = complex(view.width, view.height) / 2, round(view.width * scale), round(view.height * scale)
    boxes = detector()(picture.grey(centre, width / scale, width, height, smooth=True))
    offset = centre - complex(width, height) / 2 / scale
    return [Pose(offset + complex(b.dcenter().x, b.dcenter().y) / scale, b.width() / scale / BOX) for b in boxes]


def is_face(picture: Picture, pose: Pose) -> bool:
    """Whether the detector, asked about this place alone and with a lower bar, sees a face."""
    boxes, _, _ = detector().run(picture.grey(pose.centre, pose.axis * BOX * 1.4, 120, 120, smooth=True), 0, -0.4)
    return len(boxes) > 0


def fit(picture: Picture, near: Pose) -> Pose:
    """Fit the landmarks on an upright patch of fixed size, so that tilt and resolution do not matter."""
    pixel, margin = near.axis * BOX / _PATCH_BOX, (_PATCH - _PATCH_BOX) // 2
    patch = picture.grey(near.centre, pixel * _PATCH, _PATCH, _PATCH)
    shape = predictor()(patch, dlib.rectangle(margin, margin, margin + _PATCH_BOX - 1, margin + _PATCH_BOX - 1))
    points = near.centre + (np.array([complex(p.x, p.y) for p in shape.parts()]) - (1 + 1j) * (_PATCH - 1) / 2) * pixel
    axis = complex(np.vdot(_CENTRED, points[_RIGID]) / np.vdot(_CENTRED, _CENTRED))
    centre = points[_RIGID].mean() - _UPRIGHT.mean() * axis
    return Pose(centre, axis, points[48:].mean())

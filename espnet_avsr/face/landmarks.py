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
_DETECTOR_WINDOW_PIXELS = 80  # the smallest face that dlib's detector finds

# Lengths on a face are in eye distances, and points are complex numbers, as in `Picture`.
BOX_SIDE = 2.45  # of the detector's box
_RIGID_LANDMARKS = [36, 39, 42, 45, 27, 33]  # eye corners, bridge and base of the nose: speech does not move them
_MOUTH_LANDMARKS = slice(48, 68)
_UPRIGHT_POINTS = np.array([-0.72, -0.29, 0.29, 0.72, 0, 0.78j]) - 0.51j  # the rigid ones, from the box's centre
_CENTRED_POINTS = _UPRIGHT_POINTS - _UPRIGHT_POINTS.mean()

_FIT_PATCH_PIXELS = 180
_FIT_BOX_PIXELS = 120  # the detector's box within that patch
_CHECK_PATCH_PIXELS = 120
_CHECK_PATCH_BOXES = 1.4  # the side of that patch
_CHECK_THRESHOLD = -0.4  # dlib's default is 0


@dataclass(frozen=True)
class Pose:
    """Where a face is, in pixels on the screen. `axis` is the vector from one eye to the other."""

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
    scale = _DETECTOR_WINDOW_PIXELS / smallest
    centre = complex(picture.view.width, picture.view.height) / 2
    width = round(picture.view.width * scale)
    height = round(picture.view.height * scale)
    corner = centre - complex(width, height) / 2 / scale
    poses = []
    for box in detector()(picture.grey(centre, width / scale, width, height, smooth=True)):
        box_centre = complex(box.dcenter().x, box.dcenter().y)
        poses.append(Pose(corner + box_centre / scale, box.width() / scale / BOX_SIDE))
    return poses


def is_face(picture: Picture, pose: Pose) -> bool:
    """Whether the detector finds a face at this one place, with a lower threshold than in a search."""
    across = pose.axis * BOX_SIDE * _CHECK_PATCH_BOXES
    patch = picture.grey(pose.centre, across, _CHECK_PATCH_PIXELS, _CHECK_PATCH_PIXELS, smooth=True)
    boxes, _, _ = detector().run(patch, 0, _CHECK_THRESHOLD)
    return len(boxes) > 0


def fit(picture: Picture, near: Pose) -> Pose:
    """Fit the landmarks on an upright patch of fixed size, so that tilt and resolution do not matter."""
    patch_pixel = near.axis * BOX_SIDE / _FIT_BOX_PIXELS  # a step to the right in the patch, as a vector on the screen
    patch = picture.grey(near.centre, patch_pixel * _FIT_PATCH_PIXELS, _FIT_PATCH_PIXELS, _FIT_PATCH_PIXELS)
    first = (_FIT_PATCH_PIXELS - _FIT_BOX_PIXELS) // 2
    last = first + _FIT_BOX_PIXELS - 1
    shape = predictor()(patch, dlib.rectangle(first, first, last, last))
    in_patch = np.array([complex(point.x, point.y) for point in shape.parts()])
    points = near.centre + (in_patch - (1 + 1j) * (_FIT_PATCH_PIXELS - 1) / 2) * patch_pixel
    # The rotation and scale that take the upright points nearest to the rigid ones, by least squares.
    rigid = points[_RIGID_LANDMARKS]
    axis = complex(np.vdot(_CENTRED_POINTS, rigid) / np.vdot(_CENTRED_POINTS, _CENTRED_POINTS))
    return Pose(rigid.mean() - _UPRIGHT_POINTS.mean() * axis, axis, points[_MOUTH_LANDMARKS].mean())

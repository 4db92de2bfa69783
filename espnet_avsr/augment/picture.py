"""Corruptions of the lip crops."""

import math
from dataclasses import replace

import numpy as np

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import FRAME_RATE

_GAP_FRAMES = FRAME_RATE // 5  # 0.2 s
_DARKEST_PATCH = 60  # grey level, of 255
_BRIGHTEST_PATCH = 200


def cover_mouth(clip: Clip, share: float, rng: np.random.Generator) -> Clip:
    """Lays a flat patch over the mouth for one stretch. The face mask stays on, as it does behind a hand."""
    lips = clip.lips.copy()
    frames = round(share * len(lips))
    start = rng.integers(len(lips) - frames + 1)
    side = lips.shape[1]
    rows = slice(side // 4, side - side // 4)
    columns = slice(side // 8, side - side // 8)
    lips[start : start + frames, rows, columns] = rng.integers(_DARKEST_PATCH, _BRIGHTEST_PATCH)
    return replace(clip, lips=lips)


def lose_frames(clip: Clip, share: float, rng: np.random.Generator) -> Clip:
    """Masks exactly this share of the frames, in spans of 0.2 s."""
    face = clip.face.copy()
    order_of_spans = rng.permutation(math.ceil(len(face) / _GAP_FRAMES))
    order_of_frames = np.argsort(order_of_spans.repeat(_GAP_FRAMES)[: len(face)], kind="stable")
    face[order_of_frames[: round(share * len(face))]] = False
    return replace(clip, face=face)


def add_gaps(clip: Clip, share: float, rng: np.random.Generator) -> Clip:
    """Masks about this share of the frames, in spans of random length up to 0.2 s. Never masks all of them."""
    face = clip.face.copy()
    mean_gap_frames = (1 + _GAP_FRAMES) / 2
    for start in rng.integers(len(face), size=rng.poisson(share * len(face) / mean_gap_frames)):
        face[start : start + rng.integers(1, _GAP_FRAMES + 1)] = False
    return replace(clip, face=face) if face.any() else clip


def move_crops(clip: Clip, shift: float, flip: bool, rng: np.random.Generator) -> Clip:
    """Moves all frames alike by up to `shift` of their side. With `flip`, mirrors them half of the time."""
    side = clip.lips.shape[1]
    max_pixels = round(shift * side)
    rows, columns = np.clip(np.arange(side) + rng.integers(-max_pixels, max_pixels + 1, (2, 1)), 0, side - 1)
    if flip and rng.random() < 0.5:
        columns = columns[::-1]
    return replace(clip, lips=clip.lips.take(rows, 1).take(columns, 2))

"""A drawn face whose mouth follows the phonemes."""

import random
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from espnet_avsr.media.source import FRAME_RATE

SIDE = 192
_MIDDLE = SIDE // 2
_FRACTION_BITS = 4  # of the coordinates that OpenCV draws with

# The mouth's width, its opening and the teeth that show, for the phonemes that look alike.
_VISEMES = {
    "pbm": (0.95, 0.0, 0.0),
    "fv": (1.0, 0.15, 1.0),
    "ɑa": (1.0, 1.0, 0.2),
    "æ": (1.15, 0.85, 0.3),
    "eɛ": (1.2, 0.5, 0.5),
    "iɪj": (1.2, 0.28, 0.7),
    "əɯ": (1.0, 0.42, 0.3),
    "oɔɵø": (0.7, 0.7, 0.0),
    "uʊyʏw": (0.55, 0.35, 0.0),
    "sz": (1.1, 0.2, 1.0),
    "ʃʒɕ": (0.78, 0.36, 1.0),
    "tdn": (1.02, 0.3, 0.7),
    "lɫrɾ": (0.95, 0.45, 0.45),
    "kɡgŋqʁχxh": (0.92, 0.55, 0.15),
}
_SHAPES = {phoneme: shape for phonemes, shape in _VISEMES.items() for phoneme in phonemes}
_REST = (1.0, 0.06, 0.0)

type Colour = Sequence[float]


class DrawnFace:
    def __init__(self, rng: random.Random) -> None:
        skin = np.array([232, 190, 160]) * rng.uniform(0.72, 1.05)
        hair = [rng.uniform(15, 60) * tint for tint in (1.3, 1.0, 0.8)]
        eyes = rng.uniform(21, 24)  # pixels from the middle of the face to each eye
        self._lips = skin * [0.8, 0.5, 0.55]
        self._mouth_width = rng.uniform(16, 19)
        self._mouth_level = rng.uniform(36, 39)
        image: np.ndarray = np.full((SIDE, SIDE, 3), [rng.randrange(110, 220) for _ in range(3)], np.uint8)
        _oval(image, 0, 108, 85, 38, [rng.randrange(30, 150) for _ in range(3)])
        _oval(image, 0, 62, 24, 24, list(skin * 0.7))
        _oval(image, 0, -16, 58, 68, hair)
        _oval(image, 0, 2, rng.uniform(49, 53), 66, list(skin))
        _oval(image, 0, -58, 44, 18, hair)
        for side in (-1, 1):
            _oval(image, side * eyes, -13, 15, 9, list(skin * 0.78))
            _oval(image, side * 7, 6, 3, 13, list(skin * 0.86))
        _oval(image, 0, 19, 12, 4, list(skin * 0.7))
        image = cv2.GaussianBlur(image, (0, 0), 2.0)
        for side in (-1, 1):
            _oval(image, side * (eyes + 1), -25, 14, 2.5, hair)
            _oval(image, side * eyes, -13, 10.5, 5, hair)
            _oval(image, side * eyes, -12, 9, 3.8, (235, 230, 225))
            _oval(image, side * eyes, -12.5, 4.2, 4.2, hair)
            _oval(image, side * 6, 18, 3, 1.8, list(skin * 0.35))
        self._still = image

    def frames(self, phonemes: Sequence[tuple[float, str]], count: int, phase: float) -> Iterator[np.ndarray]:
        """RGB frames. The head sways a little, starting at `phase`."""
        starts = [start for start, _ in phonemes]
        shapes = np.array([_REST, *(_SHAPES.get(name[:1], _REST) for _, name in phonemes)])
        for frame in range(count):
            time = (frame + 0.5) / FRAME_RATE
            width, opening, teeth = shapes[np.searchsorted(starts, time + np.linspace(-0.02, 0.02, 5))].mean(0)
            image = self._still.copy()
            level = self._mouth_level + 2 * opening
            width = self._mouth_width * width
            height = 8 * opening
            _oval(image, 0, level, width + 2, height + 4.5, list(self._lips))
            _oval(image, 0, level, width, height + 0.5, (45, 15, 20))
            if teeth * height > 0.4:
                _oval(image, 0, level - height * (1 - teeth) * 0.8, width * 0.7, height * teeth * 0.8, (240, 236, 225))
            sway = cv2.getRotationMatrix2D((_MIDDLE, SIDE), 2 * np.sin(phase + 1.7 * time), 1)
            yield cv2.warpAffine(image, sway, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def _oval(image: np.ndarray, x: float, y: float, width: float, height: float, colour: Colour) -> None:
    """Centred at (x, y) from the middle of the image; `width` and `height` are half-axes."""
    x, y, width, height = (round(value * 2**_FRACTION_BITS) for value in (_MIDDLE + x, _MIDDLE + y, width, height))
    cv2.ellipse(image, (x, y), (width, height), 0, 0, 360, [float(c) for c in colour], -1, cv2.LINE_AA, _FRACTION_BITS)

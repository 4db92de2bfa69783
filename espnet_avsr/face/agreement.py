"""How well a mouth's movement agrees with a sound, frame by frame.

Two small convolutional networks embed the lips and the sound, and their dot product is the evidence that the two
belong together. The lips are described by their motion and not by their looks, so that the networks carry over to
other faces. tools/train_agreement.py makes the weights.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from espnet_avsr.media.source import SAMPLES_PER_FRAME
from espnet_avsr.media.spectrum import BANDS, STEPS_PER_FRAME, log_bands

WEIGHTS = Path(__file__).with_name("agreement.safetensors")
PATCH_SIDE = 32  # pixels, for 1.4 eye distances
LAYERS = 3
LIPS_IN_PATCH = np.s_[..., 9:24, 6:26]

_QUANTILES = (0.01, 0.04, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_CELL_ROWS = (6, 11, 15, 19, 23, 28)  # the centres of the cells in which motion is measured
_CELL_COLUMNS = (7, 13, 18, 24)
_CELL_RADIUS = 2.5  # pixels
_BLUR_RADIUS = 0.8
_TEXTURE_FLOOR_RATIO = 0.3  # of the mean; the motion of a cell with no texture cannot be measured


def agreement(lips: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """The log-likelihood ratio of each frame (T,), for embeddings (T, D). Positive means that they go together."""
    return (lips * sound).sum(axis=1)


def embed_lips(patches: np.ndarray) -> np.ndarray:
    """From grey patches (T, 32, 32) of one face in consecutive frames."""
    return _network("lips", lip_features(patches))


def embed_sound(samples: np.ndarray, frames: int) -> np.ndarray:
    return _network("sound", sound_features(samples, frames))


def lip_features(patches: np.ndarray) -> np.ndarray:
    """The change since the frame before (T, 32): vertical and horizontal motion, and the darkest and lightest greys."""
    images = patches.astype(np.float32)
    images /= images.mean(axis=(1, 2), keepdims=True) + 1
    images = _blur() @ images @ _blur().T
    previous = np.concatenate([images[:1], images[:-1]])
    change = images - previous
    downwards, rightwards = (_motion(gradient, change) for gradient in np.gradient(images + previous, axis=(1, 2)))
    # A face is symmetric, so each cell is taken together with its mirror image.
    half = len(_CELL_COLUMNS) // 2
    vertical = (downwards + downwards[:, :, ::-1])[:, :, :half]
    vertical -= vertical.mean(axis=(1, 2), keepdims=True)  # a nod moves all the cells alike
    horizontal = (rightwards - rightwards[:, :, ::-1])[:, :, :half]
    motion = np.concatenate([vertical, horizontal], axis=2).reshape(len(images), -1)
    greys = np.sort(images[LIPS_IN_PATCH].reshape(len(images), -1), axis=1)
    quantiles = greys[:, (np.array(_QUANTILES) * greys.shape[1]).astype(int)]
    return np.hstack([_standardised(motion), _standardised(np.diff(quantiles, axis=0, prepend=quantiles[:1]))])


def sound_features(samples: np.ndarray, frames: int) -> np.ndarray:
    """Log energies (frames, 2 × bands) of each half of a frame, less each band's mean."""
    length = frames * SAMPLES_PER_FRAME
    bands = log_bands(np.pad(samples[:length], (0, max(0, length - len(samples)))))[: frames * STEPS_PER_FRAME]
    halves = bands.reshape(frames, 2, -1, BANDS).mean(axis=2)
    return (halves - halves.mean(axis=(0, 1))).reshape(frames, -1) / 2


def _motion(gradient: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Lucas-Kanade optical flow along one axis, in each cell: (T, rows, columns)."""
    rows = _gaussians(_CELL_ROWS, _CELL_RADIUS)
    columns = _gaussians(_CELL_COLUMNS, _CELL_RADIUS).T
    texture = rows @ np.square(gradient) @ columns
    floor = _TEXTURE_FLOOR_RATIO * texture.mean(axis=(1, 2), keepdims=True) + 1e-6
    return -(rows @ (gradient * change) @ columns) / (texture + floor)


def _standardised(values: np.ndarray) -> np.ndarray:
    """People differ in how much they move. Jumps, as of a hand or of the tracker, are compressed."""
    return np.arcsinh(values / (1.5 * np.abs(values).mean() + 1e-4))


def _blur() -> np.ndarray:
    return _gaussians(tuple(range(PATCH_SIDE)), _BLUR_RADIUS)


@cache
def _gaussians(centres: tuple[int, ...], radius: float) -> np.ndarray:
    """A row of weights over a patch's pixels for each centre."""
    weights = np.exp(-0.5 * np.square((np.arange(PATCH_SIDE) - np.array(centres)[:, None]) / radius))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _network(name: str, values: np.ndarray) -> np.ndarray:
    """Convolutions over time with ReLU between them, in NumPy so that cropping needs no torch."""
    for layer in range(LAYERS):
        kernel = _weights()[f"{name}.{layer}.weight"]  # (outputs, inputs, width)
        margin = kernel.shape[2] // 2
        windows = sliding_window_view(np.pad(values, ((margin, margin), (0, 0))), kernel.shape[2], axis=0)
        values = np.tensordot(windows, kernel, axes=([1, 2], [1, 2])) + _weights()[f"{name}.{layer}.bias"]
        if layer < LAYERS - 1:
            values = np.maximum(values, 0)
    return values


@cache
def _weights() -> dict[str, np.ndarray]:
    return {name: values.astype(np.float32) for name, values in load_file(WEIGHTS).items()}

"""Running the graphs of `wav2vec2_graph`. This needs no torch."""

import math
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.runtime.onnx_session import int8_session

GRAPHS_VERSION = 1  # raise it with any change to what `write_graphs` writes
_MIN_SAMPLES = SAMPLE_RATE // 10  # there is no output for sound that is shorter than a frame
_FRAMES_AT_ONCE = 24  # the first layer's output for so many frames is 3 MB, and stays in the processor's cache
_NORM_EPSILON = 1e-5


class Int8Wav2Vec2:
    def __init__(self, folder: Path) -> None:
        self._transformer = int8_session(folder / "transformer.onnx")
        self._convolutions = [_Convolutions(folder, number) for number in range(len(self._transformer.get_inputs()))]
        self._normalizes = bool(np.load(folder / "normalizes.npy"))
        self.frame_rate = self._convolutions[0].frame_rate

    def log_probs(self, samples: np.ndarray) -> np.ndarray:
        """(N,) to (T, tokens)."""
        samples = np.pad(samples, (0, max(0, _MIN_SAMPLES - len(samples))))
        if self._normalizes:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        features = {f"features_{number}": each(samples) for number, each in enumerate(self._convolutions)}
        return self._transformer.run(None, features)[0]


class _Convolutions:
    def __init__(self, folder: Path, number: int) -> None:
        self._session = int8_session(folder / f"convolutions_{number}.onnx")
        self._first = dict(np.load(folder / f"first_layer_{number}.npz"))
        kernels, strides = self._first["kernels"].tolist(), self._first["strides"].tolist()
        self._kernel, self._stride = kernels[0], strides[0]
        self.frame_rate = SAMPLE_RATE / math.prod(strides)
        # An output frame depends on `_reach` windows of the first layer, and the next frame starts `_hop` later.
        self._hop = math.prod(strides[1:])
        self._reach = 1 + sum((kernels[layer] - 1) * math.prod(strides[1:layer]) for layer in range(1, len(kernels)))

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        windows = np.ascontiguousarray(sliding_window_view(samples, self._kernel)[:: self._stride], np.float32)
        first_layer = self._first_layer(windows)
        step = _FRAMES_AT_ONCE * self._hop
        chunks = (
            windows[start : start + step - self._hop + self._reach]
            for start in range(0, len(windows) - self._reach + 1, step)
        )
        return np.concatenate([self._session.run(None, {"windows": chunk, **first_layer})[0] for chunk in chunks])

    def _first_layer(self, windows: np.ndarray) -> dict[str, np.ndarray]:
        """A group norm needs only the mean and the covariance of the windows, so it folds into the weights."""
        weight, bias = self._first["weight"], self._first["bias"]
        if "gain" in self._first:
            variance = ((weight @ np.cov(windows.T, bias=True)) * weight).sum(axis=1)
            weight = weight * (self._first["gain"] / np.sqrt(variance + _NORM_EPSILON))[:, None]
            bias = bias - weight @ windows.mean(axis=0, dtype=float)
        return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}

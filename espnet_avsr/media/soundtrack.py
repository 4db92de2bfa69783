"""A recording's sound, kept on disk, with Silero VAD's view of where the speech is."""

import math
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE, Span

_FRAME = SAMPLE_RATE // FRAME_RATE
_WINDOW = 240  # seconds read at a time
_VAD_STEP, _VAD_CONTEXT, _VAD_STEPS_AT_ONCE = 512, 64, 512


@dataclass(frozen=True)
class Soundtrack:
    """`voice` (a probability) and `power` have a value for each 25th of a second."""

    file: Path
    voice: np.ndarray
    power: np.ndarray

    @classmethod
    def read(cls, path: Path | None, seconds: float, file: Path) -> "Soundtrack":
        """Decodes `path`, if there is one, into `file`."""
        voice, power, starts = [np.zeros(0)], [np.zeros(0)], range(0, max(1, int(seconds) - 1), _WINDOW)
        with file.open("wb") as out:
            for start in starts if path else ():
                last = start == starts[-1]
                samples = read_sound(str(path), Span(start, None if last else start + _WINDOW))
                if not np.isfinite(samples).all():
                    raise UserError(f"{shown(path or file)} is damaged: some of its samples are not numbers")
                frames = math.ceil(len(samples) / _FRAME) if last else _WINDOW * FRAME_RATE
                whole = np.pad(samples, (0, frames * _FRAME - len(samples)))
                out.write((samples if last else whole).tobytes())
                voice.append(
                    _voice(whole)[(np.arange(frames) * _FRAME + _FRAME // 2) // _VAD_STEP] if frames else voice[0]
                )
                power.append(np.square(whole).reshape(frames, _FRAME).mean(1))
        return cls(file, np.concatenate(voice), np.concatenate(power))

    def samples(self, start: int, stop: int) -> np.ndarray:
        """Between two frames."""
        with self.file.open("rb") as file:
            file.seek(4 * start * _FRAME)
            return np.frombuffer(file.read(4 * (stop - start) * _FRAME), np.float32)


@cache
def _silero() -> Any:
    """The model in Silero's wheel. Importing that package would set torch to one thread."""
    import onnxruntime

    package, options = find_spec("silero_vad"), onnxruntime.SessionOptions()
    assert package and package.origin
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    model = Path(package.origin).with_name("data") / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _voice(samples: np.ndarray) -> np.ndarray:
    """The probability of speech in each step. A quiet recording is turned up first, by 60 dB at most."""
    scaled = np.pad(samples / max(float(np.abs(samples).max()), 1e-3), (_VAD_CONTEXT, -len(samples) % _VAD_STEP))
    steps = sliding_window_view(scaled, _VAD_CONTEXT + _VAD_STEP)[::_VAD_STEP]
    hidden = cell = np.zeros((1, 1, 128), np.float32)
    found = []
    for start in range(0, len(steps), _VAD_STEPS_AT_ONCE):
        inputs = {"input": steps[start : start + _VAD_STEPS_AT_ONCE].copy(), "h": hidden, "c": cell}
        chances, hidden, cell = _silero().run(["speech_probs", "hn", "cn"], inputs)
        found.append(chances.ravel())
    return np.concatenate(found)

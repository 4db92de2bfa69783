"""Voice activity detection with Silero VAD, run by ONNX Runtime."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_avsr.media.source import SAMPLES_PER_FRAME

_STEP_SAMPLES = 512
_CONTEXT_SAMPLES = 64
_STEPS_PER_CALL = 512
_STATE_SIZE = 128
_MIN_PEAK = 1e-3  # a quiet recording is amplified first, by 60 dB at most


def speech_probability(samples: np.ndarray) -> np.ndarray:
    """For each video frame of 16 kHz samples, whose length is a whole number of frames."""
    scaled = samples / max(float(np.abs(samples).max()), _MIN_PEAK)
    padded = np.pad(scaled, (_CONTEXT_SAMPLES, -len(samples) % _STEP_SAMPLES))
    steps = sliding_window_view(padded, _CONTEXT_SAMPLES + _STEP_SAMPLES)[::_STEP_SAMPLES]
    hidden = cell = np.zeros((1, 1, _STATE_SIZE), np.float32)
    probabilities = []
    for start in range(0, len(steps), _STEPS_PER_CALL):
        inputs = {"input": steps[start : start + _STEPS_PER_CALL].copy(), "h": hidden, "c": cell}
        output, hidden, cell = _silero().run(["speech_probs", "hn", "cn"], inputs)
        probabilities.append(output.ravel())
    frame_centres = np.arange(SAMPLES_PER_FRAME // 2, len(samples), SAMPLES_PER_FRAME)
    return np.concatenate(probabilities)[frame_centres // _STEP_SAMPLES]


@cache
def _silero() -> Any:
    """The model in Silero's wheel. Importing that package would load torch, and set it to one thread."""
    import onnxruntime

    package = find_spec("silero_vad")
    assert package and package.origin
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    model = Path(package.origin).with_name("data") / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

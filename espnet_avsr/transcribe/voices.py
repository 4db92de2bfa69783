"""Speaker embeddings, by the GE2E voice encoder that Resemble AI ships in its Resemblyzer package (Apache-2.0)."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_avsr.io.extras import require
from espnet_avsr.media.source import SAMPLE_RATE

EMBEDDING_SIZE = 256
WINDOW_SAMPLES = 16 * SAMPLE_RATE // 10  # the encoder was trained on 1.6 s
SAME_VOICE = 0.8  # the least dot product of two `embed_voice` results of one person, each from ten seconds or more

_FFT_SAMPLES = 400
_HOP_SAMPLES = 160
_MEL_BANDS = 40
_LSTM_LAYERS = 3
_RMS_LEVEL = 10 ** (-26 / 20)
_BATCH_SIZE = 64


def require_voice_encoder() -> None:
    require("resemblyzer", "speakers", "telling speakers apart")


def embed_voice(samples: np.ndarray) -> np.ndarray:
    """A unit vector for 16 kHz speech of any length."""
    mean = embed_windows(np.array_split(samples, max(1, round(len(samples) / WINDOW_SAMPLES)))).mean(axis=0)
    return mean / (np.linalg.norm(mean) + 1e-9)


def embed_windows(windows: Sequence[np.ndarray]) -> np.ndarray:
    """Unit vectors (N, 256) for stretches of speech of about WINDOW_SAMPLES or less."""
    import torch

    encoder = _encoder()
    embeddings = [np.zeros((0, EMBEDDING_SIZE), np.float32)]
    for start in range(0, len(windows), _BATCH_SIZE):
        mels = [torch.from_numpy(_mel_spectrogram(window)) for window in windows[start : start + _BATCH_SIZE]]
        with torch.inference_mode():
            outputs, _ = encoder["lstm"](torch.nn.utils.rnn.pad_sequence(mels, batch_first=True))
            last = outputs[range(len(mels)), [len(mel) - 1 for mel in mels]]
            embeddings.append(torch.nn.functional.normalize(encoder["linear"](last).relu()).numpy())
    return np.concatenate(embeddings)


def _mel_spectrogram(samples: np.ndarray) -> np.ndarray:
    """Power (steps, bands). The encoder takes no logarithm, so the level matters, and is made the same for all."""
    level = np.sqrt(np.square(samples).sum() / max(len(samples), 1))
    padded = np.pad(samples * (_RMS_LEVEL / (level + 1e-9)), _FFT_SAMPLES // 2)
    frames = sliding_window_view(padded, _FFT_SAMPLES)[::_HOP_SAMPLES]
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(_FFT_SAMPLES + 1)[:-1])))
    return (power @ _mel_filters()).astype(np.float32)


@cache
def _mel_filters() -> np.ndarray:
    from torchaudio.functional import melscale_fbanks

    bins = _FFT_SAMPLES // 2 + 1
    return melscale_fbanks(bins, 0, SAMPLE_RATE / 2, _MEL_BANDS, SAMPLE_RATE, "slaney", "slaney").numpy()


@cache
def _encoder() -> Any:
    """Only the package's weights are used. Its code needs librosa and webrtcvad, and loads them with pickle."""
    import torch

    require_voice_encoder()
    package = find_spec("resemblyzer")
    assert package and package.origin
    checkpoint = torch.load(Path(package.origin).with_name("pretrained.pt"), "cpu", weights_only=True)
    lstm = torch.nn.LSTM(_MEL_BANDS, EMBEDDING_SIZE, _LSTM_LAYERS, batch_first=True)
    encoder = torch.nn.ModuleDict({"lstm": lstm, "linear": torch.nn.Linear(EMBEDDING_SIZE, EMBEDDING_SIZE)})
    encoder.load_state_dict({name: checkpoint["model_state"][name] for name in encoder.state_dict()})
    return encoder.eval()

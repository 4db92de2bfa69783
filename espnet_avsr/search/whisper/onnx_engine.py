"""Whisper on a CPU: int8 graphs in ONNX Runtime, converted once and kept in the user's cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from espnet_avsr.runtime.onnx_session import int8_session
from espnet_avsr.search.whisper.engine import MAX_UTTERANCES, Assets
from espnet_avsr.search.whisper.window import Window

GRAPHS_VERSION = 2  # raise it with any change to what `convert` writes
_MASKED = np.float32(-1e9)


@dataclass(frozen=True)
class _Memory:
    keys: list[np.ndarray]  # (heads, T, size) for each layer
    values: list[np.ndarray]
    bias: np.ndarray  # (T,), added to the attention scores


def convert(net: Any, tokenizer: Any, folder: Path) -> None:
    """Fill `folder` for `OnnxEngine`, from the model and the tokenizer of transformers."""
    from espnet_avsr.search.whisper.onnx_graphs import write_graphs

    weights = net.state_dict()
    write_graphs(folder, lambda name: weights[name].float().cpu().numpy(), net.config)
    Assets.of(net, tokenizer).save(folder)


class OnnxEngine:
    shortens_window = True

    def __init__(self, folder: Path) -> None:
        self.assets = Assets.load(folder)
        self._encoder = int8_session(folder / "encoder.onnx")
        self._memory = int8_session(folder / "memory.onnx")
        self._decoder = int8_session(folder / "decoder.onnx")

    def encode(self, features: np.ndarray, window: Window) -> _Memory:
        frames, bias = features.shape[1] // 2, np.log(window.counts)
        # After the convolutions all frames of padding are the same, so one row serves for them.
        last_row = frames - 1 if frames == self.assets.facts.window_frames else frames - 2
        inputs = {
            "features": features[None],
            "rows": np.minimum(window.positions, last_row),
            "positions": window.positions,
            "frame_bias": bias[:, None],
        }
        return self._memory_of(self._encoder.run(None, inputs)[0][0], bias)

    def remember(self, encoded: np.ndarray) -> _Memory:
        return self._memory_of(encoded, np.zeros(len(encoded), np.float32))

    def decoder(self, memories: Sequence[_Memory], token_bias: np.ndarray) -> "_Decoder":
        return _Decoder(self._decoder, memories, token_bias)

    def attention(self, memory: _Memory, tokens: Sequence[int], heads: Sequence[Sequence[int]]) -> np.ndarray:
        decoder = self.decoder([memory], np.zeros(1, np.float32))
        layers = sorted({layer for layer, _ in heads})
        weights = decoder.run([f"attention_{layer}" for layer in layers], np.array([tokens]), np.array([0]))
        return np.stack([weights[layers.index(layer)][head] for layer, head in heads])

    def _memory_of(self, encoded: np.ndarray, bias: np.ndarray) -> _Memory:
        outputs = self._memory.run(None, {"encoded": encoded})
        return _Memory(outputs[::2], outputs[1::2], bias)


class _Decoder:
    def __init__(self, session: Any, memories: Sequence[_Memory], token_bias: np.ndarray) -> None:
        self._session = session
        self._utterance_of_row = np.arange(len(memories))
        self._constants = {"token_bias": token_bias}
        for utterance in range(MAX_UTTERANCES):
            memory = memories[utterance if utterance < len(memories) else 0]  # the spare inputs get no queries
            self._constants[f"frame_bias_{utterance}"] = memory.bias
            for layer, (keys, values) in enumerate(zip(memory.keys, memory.values, strict=True)):
                self._constants |= {f"k{layer}_{utterance}": keys, f"v{layer}_{utterance}": values}
        self._constants = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x) for name, x in self._constants.items()}
        heads, _, size = memories[0].keys[0].shape
        empty = np.zeros((len(memories), heads, 0, size), np.float32)
        layers = range(len(memories[0].keys))
        self._cache = {f"token_{part}_{layer}": empty for layer in layers for part in ("keys", "values")}

    def step(self, tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
        log_probs, *cache = self.run(["log_probs", *(f"next_{name}" for name in self._cache)], tokens, parents)
        self._cache = dict(zip(self._cache, cache, strict=True))
        return log_probs

    def run(self, outputs: list[str], tokens: np.ndarray, parents: np.ndarray) -> list[np.ndarray]:
        done, new = self._cache["token_keys_0"].shape[2], tokens.shape[1]
        self._utterance_of_row = self._utterance_of_row[parents]
        inputs = {
            "tokens": tokens,
            "parents": parents,
            "positions": np.arange(done, done + new),
            "causal_bias": np.triu(np.full((new, done + new), _MASKED), done + 1),
            "queries_per_utterance": new * np.bincount(self._utterance_of_row, minlength=MAX_UTTERANCES),
        }
        return self._session.run(outputs, inputs | self._constants | self._cache)

"""Whisper through transformers: on a GPU, in float32, or with layers that the ONNX graphs do not have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache

from espnet_avsr.search.whisper.engine import Assets
from espnet_avsr.search.whisper.window import Window


class TorchEngine:
    """It runs on the device and in the precision that `net` has. A memory is the encoder's output (1, T, D)."""

    shortens_window = False

    def __init__(self, net: Any, tokenizer: Any) -> None:
        self.assets = Assets.of(net, tokenizer)
        self._net = net.eval()

    @torch.inference_mode()
    def encode(self, features: np.ndarray, window: Window) -> Tensor:
        missing = 2 * len(window.positions) - features.shape[1]
        return self._net.model.encoder(self.remember(np.pad(features, ((0, 0), (0, missing)), "edge")))[0]

    def remember(self, encoded: np.ndarray) -> Tensor:
        return torch.from_numpy(encoded)[None].to(self._net.device, self._net.dtype)

    def decoder(self, memories: Sequence[Tensor], token_bias: np.ndarray) -> "_Decoder":
        return _Decoder(self._net, torch.cat(list(memories)), torch.from_numpy(token_bias).to(self._net.device))

    @torch.inference_mode()
    def attention(self, memory: Tensor, tokens: Sequence[int], heads: Sequence[Sequence[int]]) -> np.ndarray:
        self._net.set_attn_implementation("eager")  # the faster kind does not give its weights
        try:
            output = self._net.model.decoder(
                input_ids=torch.tensor([tokens], device=memory.device),
                encoder_hidden_states=memory,
                use_cache=False,
                output_attentions=True,
            )
        finally:
            self._net.set_attn_implementation("sdpa")
        return torch.stack([output.cross_attentions[layer][0, head] for layer, head in heads]).float().cpu().numpy()


class _Decoder:
    def __init__(self, net: Any, encoded: Tensor, token_bias: Tensor) -> None:
        self._net, self._token_bias = net, token_bias
        self._encoded = encoded  # a row for each hypothesis
        self._utterance_of_row = np.arange(len(encoded))
        self._cache: Any = EncoderDecoderCache(DynamicCache(), DynamicCache())

    @torch.inference_mode()
    def step(self, tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
        rows = torch.from_numpy(parents).to(self._encoded.device)
        self._cache.self_attention_cache.reorder_cache(rows)
        if not np.array_equal(self._utterance_of_row[parents], self._utterance_of_row):
            self._utterance_of_row = self._utterance_of_row[parents]
            self._encoded = self._encoded[rows]
            self._cache.cross_attention_cache.reorder_cache(rows)
        # By position, since transformers is renaming the cache's keyword. The None is the attention mask.
        inputs = (torch.from_numpy(tokens).to(rows.device), None, self._encoded, self._cache)
        output = self._net.model.decoder(*inputs, use_cache=True)
        logits = self._net.proj_out(output.last_hidden_state[:, -1]).float()
        return (logits + self._token_bias).log_softmax(1).cpu().numpy()

"""ESPnet's Transformer decoder as a scorer that computes each key and value once."""

from typing import Any

import torch
from espnet2.legacy.nets.scorer_interface import BatchScorerInterface
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from espnet_avsr.nn.stream import length_mask


class CachedDecoder(BatchScorerInterface):
    """Gives the same scores as the decoder.

    B utterances have H hypotheses each. A hypothesis's state is its parent's row in the previous step.

    An utterance's hypotheses share one projection of its frames. They also share one growing list of the keys and
    values of every token tried so far, in which each sees only its ancestors, so pruning the beam copies nothing.
    """

    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder

    @staticmethod
    def supports(decoder: Any) -> bool:
        return decoder.normalize_before and not any(layer.concat_after for layer in decoder.decoders)

    def batch_init_state(self, x: Tensor, xs_lengths: Tensor) -> None:
        """`x` is the encoder's output (B, T, D)."""
        layers = self._decoder.decoders
        self._frames = [_keys_and_values(layer.src_attn, x).contiguous() for layer in layers]
        self._frame_mask = length_mask(xs_lengths.to(x.device), x.shape[1])[:, None, None]
        self._tokens = [_keys_and_values(layer.self_attn, x[:, :0]) for layer in layers]
        self._ancestors = x.new_zeros(0)
        self._positions = x[0, :0]

    def batch_score(
        self, ys: Tensor, states: list[Any], xs: Tensor, xs_mask: Tensor | None = None
    ) -> tuple[Tensor, list[int]]:
        """Log-probabilities (B·H, V) of the token after each of the prefixes `ys` (B·H, L)."""
        x = self._embedded(ys).unflatten(0, (len(self._frame_mask), -1))
        utterances, hypotheses, _ = x.shape
        itself = torch.eye(hypotheses, dtype=torch.bool, device=x.device).repeat(utterances, 1)
        self._ancestors = itself if states[0] is None else torch.cat([self._ancestors[states], itself], 1)
        visible, used = self._ancestors.unflatten(0, (utterances, 1, hypotheses)), self._ancestors.shape[1]
        for number, layer in enumerate(self._decoder.decoders):
            tokens = self._tokens[number] = _grown_to(self._tokens[number], used)
            normed = layer.norm1(x)
            tokens[:, :, :, used - hypotheses : used] = _keys_and_values(layer.self_attn, normed)
            x = x + _attend(layer.self_attn, normed, tokens[:, :, :, :used], visible)
            x = x + _attend(layer.src_attn, layer.norm2(x), self._frames[number], self._frame_mask)
            x = x + layer.feed_forward(layer.norm3(x))
        scores = self._decoder.output_layer(self._decoder.after_norm(x)).log_softmax(2)
        return scores.flatten(0, 1), list(range(len(ys)))

    def _embedded(self, ys: Tensor) -> Tensor:
        embedding, positional = self._decoder.embed
        if (length := ys.shape[1]) > len(self._positions):
            self._positions = positional(self._positions.new_zeros(1, 2 * length, self._positions.shape[1]))[0]
        return embedding(ys[:, -1]) * positional.xscale + self._positions[length - 1]


def _heads(attention: Any, x: Tensor) -> Tensor:
    return x.unflatten(2, (attention.h, attention.d_k)).transpose(1, 2)


def _keys_and_values(attention: Any, x: Tensor) -> Tensor:
    """(B, T, D) to (2, B, heads, T, D / heads)."""
    keys = attention.k_norm(_heads(attention, attention.linear_k(x)))
    return torch.stack([keys, _heads(attention, attention.linear_v(x))])


def _attend(attention: Any, x: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
    queries = attention.q_norm(_heads(attention, attention.linear_q(x)))
    attended = scaled_dot_product_attention(queries, memory[0], memory[1], mask)
    return attention.linear_out(attended.transpose(1, 2).flatten(2))


def _grown_to(memory: Tensor, length: int) -> Tensor:
    return memory if memory.shape[3] >= length else torch.nn.functional.pad(memory, (0, 0, 0, length))

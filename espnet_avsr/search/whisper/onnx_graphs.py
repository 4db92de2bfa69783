"""Whisper's weights as three ONNX graphs with int8 matrix products.

The graphs are written by hand and not traced, so that they take a window of any length, share one copy of an
utterance's keys and values between its hypotheses, and give out their cross-attention weights.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from espnet_avsr.nn.onnx_graph import MICROSOFT, Graph, Weights, new_graph
from espnet_avsr.search.whisper.engine import MAX_UTTERANCES


def write_graphs(folder: Path, weights: Weights, config: Any) -> None:
    """Write encoder.onnx, memory.onnx and decoder.onnx. `config` is a WhisperConfig of transformers."""
    for name, build in {"encoder": _encoder, "memory": _memory, "decoder": _decoder}.items():
        with new_graph(folder / f"{name}.onnx", weights) as graph:
            build(graph, config)


def _encoder(graph: Graph, config: Any) -> None:
    """Log-mel features (1, bands, 2S) to the encoder's output (1, T, D), for the T frames of a `Window`."""
    x = graph.input("features", TensorProto.FLOAT)
    for name, stride in (("model.encoder.conv1", 1), ("model.encoder.conv2", 2)):
        x = graph.op(
            "Conv", x, graph.weights(f"{name}.weight"), graph.weights(f"{name}.bias"), strides=[stride], pads=[1, 1]
        )
        x = graph.op("Gelu", x)
    x = graph.op("Gather", graph.op("Transpose", x, perm=[0, 2, 1]), graph.input("rows", TensorProto.INT64), axis=1)
    positions = graph.input("positions", TensorProto.INT64)
    x = graph.op("Add", x, graph.op("Gather", graph.weights("model.encoder.embed_positions.weight"), positions))
    # ONNX Runtime's fastest attention takes no bias. So each head gets one more channel, in which every query has a
    # one, and every key has its bias.
    heads = config.encoder_attention_heads
    scale = (config.d_model // heads) ** -0.5
    extra_channels = _with_extra_channel(np.zeros(config.d_model, np.float32), heads, 1)
    key_bias = graph.op("Mul", graph.input("frame_bias", TensorProto.FLOAT), extra_channels / scale)
    for number in range(config.encoder_layers):
        layer = f"model.encoder.layers.{number}"
        normed = graph.quantize(graph.norm(x, f"{layer}.self_attn_layer_norm"))
        query_weight, query_bias, key_weight = (
            _with_extra_channel(graph.weights(f"{layer}.self_attn.{name}"), heads, 0)
            for name in ("q_proj.weight", "q_proj.bias", "k_proj.weight")
        )
        queries = graph.product(normed, query_weight, query_bias + extra_channels)
        keys = graph.product(normed, key_weight, key_bias)
        values = graph.linear(normed, f"{layer}.self_attn.v_proj")
        attended = graph.op("MultiHeadAttention", queries, keys, values, num_heads=heads, scale=scale, domain=MICROSOFT)
        x = graph.op("Add", x, graph.linear(graph.quantize(attended), f"{layer}.self_attn.out_proj"))
        x = graph.op("Add", x, _feed_forward(graph, x, layer))
    graph.output(graph.norm(x, "model.encoder.layer_norm"), "encoded")


def _with_extra_channel(array: np.ndarray, heads: int, value: float) -> np.ndarray:
    """A weight or a bias, with `value` after the output channels of each head."""
    size = len(array) // heads
    return np.insert(array, np.arange(1, heads + 1) * size, value, axis=0)


def _memory(graph: Graph, config: Any) -> None:
    """The encoder's output (T, D) to each decoder layer's keys and values (heads, T, size)."""
    encoded = graph.quantize(graph.input("encoded", TensorProto.FLOAT))
    by_head = np.array([0, config.decoder_attention_heads, -1])  # in ONNX, 0 keeps a dimension
    for number in range(config.decoder_layers):
        for part in "kv":
            projected = _project(graph, encoded, f"model.decoder.layers.{number}.encoder_attn", part)
            graph.output(
                graph.op("Transpose", graph.op("Reshape", projected, by_head), perm=[1, 0, 2]), f"{part}{number}"
            )


def _project(graph: Graph, quantized: tuple[str, str], attention: str, part: str) -> str:
    """To queries, keys or values. Whisper's keys have no bias."""
    name = f"{attention}.{part}_proj"
    return graph.product(quantized, graph.weights(f"{name}.weight")) if part == "k" else graph.linear(quantized, name)


def _decoder(graph: Graph, config: Any) -> None:
    """N more tokens for each of R hypotheses, to the log-probabilities (R, V) of the token that follows.

    Each hypothesis continues the earlier row that `parents` names. The hypotheses are in the order of their
    utterances, and `queries_per_utterance` says how many of the R·N tokens each utterance has.
    """
    embeddings = graph.weights("model.decoder.embed_tokens.weight").astype(np.float16)
    x = graph.op("Cast", graph.op("Gather", embeddings, graph.input("tokens", TensorProto.INT64)), to=TensorProto.FLOAT)
    if config.scale_embedding:
        x = graph.op("Mul", x, np.float32(config.d_model**0.5))
    positions = graph.input("positions", TensorProto.INT64)
    x = graph.op("Add", x, graph.op("Gather", graph.weights("model.decoder.embed_positions.weight"), positions))
    parents = graph.input("parents", TensorProto.INT64)
    causal_bias = graph.input("causal_bias", TensorProto.FLOAT)  # (N, L + N)
    graph.input("queries_per_utterance", TensorProto.INT64)
    for utterance in range(MAX_UTTERANCES):
        graph.input(f"frame_bias_{utterance}", TensorProto.FLOAT)
    shape = graph.op("Shape", x)
    scale = (config.d_model // config.decoder_attention_heads) ** -0.5
    for number in range(config.decoder_layers):
        layer = f"model.decoder.layers.{number}"

        normed = graph.quantize(graph.norm(x, f"{layer}.self_attn_layer_norm"))
        queries, keys, values = (
            _split_heads(graph, _project(graph, normed, f"{layer}.self_attn", part), config) for part in "qkv"
        )
        keys = _extend_cache(graph, keys, parents, f"token_keys_{number}")
        values = _extend_cache(graph, values, parents, f"token_values_{number}")
        scores = graph.op("FusedMatMul", queries, keys, transB=1, alpha=scale, domain=MICROSOFT)
        attention = graph.op("Softmax", graph.op("Add", scores, causal_bias))
        attended = graph.op("Transpose", graph.op("MatMul", attention, values), perm=[0, 2, 1, 3])
        attended = graph.op("Reshape", attended, shape)
        x = graph.op("Add", x, graph.linear(graph.quantize(attended), f"{layer}.self_attn.out_proj"))

        normed = graph.quantize(graph.norm(x, f"{layer}.encoder_attn_layer_norm"))
        queries = graph.linear(normed, f"{layer}.encoder_attn.q_proj")
        attended = graph.op("Reshape", _cross_attention(graph, queries, number, config), shape)
        x = graph.op("Add", x, graph.linear(graph.quantize(attended), f"{layer}.encoder_attn.out_proj"))

        x = graph.op("Add", x, _feed_forward(graph, x, layer))
    last = graph.norm(graph.op("Gather", x, np.int64(-1), axis=1), "model.decoder.layer_norm")
    logits = graph.product(graph.quantize(last), graph.weights("proj_out.weight"))
    graph.output(
        graph.op("LogSoftmax", graph.op("Add", logits, graph.input("token_bias", TensorProto.FLOAT))), "log_probs"
    )


def _feed_forward(graph: Graph, x: str, layer: str) -> str:
    hidden = graph.linear(graph.quantize(graph.norm(x, f"{layer}.final_layer_norm")), f"{layer}.fc1")
    return graph.linear(graph.quantize(graph.op("Gelu", hidden)), f"{layer}.fc2")


def _cross_attention(graph: Graph, queries: str, layer: int, config: Any) -> str:
    """Each utterance has inputs of its own. Reading them is most of a step's time, and padding would add to it."""
    heads = config.decoder_attention_heads
    queries = graph.op("Reshape", queries, np.array([-1, heads, config.d_model // heads]))
    queries = graph.op("Transpose", queries, perm=[1, 0, 2])
    attended = []
    for utterance, own in enumerate(graph.split(queries, "queries_per_utterance", MAX_UTTERANCES, axis=1)):
        keys = graph.input(f"k{layer}_{utterance}", TensorProto.FLOAT)
        scores = graph.op("FusedMatMul", own, keys, transB=1, alpha=(config.d_model // heads) ** -0.5, domain=MICROSOFT)
        attention = graph.op("Softmax", graph.op("Add", scores, f"frame_bias_{utterance}"))
        if utterance == 0:
            attention = graph.output(attention, f"attention_{layer}")
        attended.append(graph.op("MatMul", attention, graph.input(f"v{layer}_{utterance}", TensorProto.FLOAT)))
    return graph.op("Transpose", graph.op("Concat", *attended, axis=1), perm=[1, 0, 2])


def _split_heads(graph: Graph, x: str, config: Any) -> str:
    by_head = np.array([0, 0, config.decoder_attention_heads, -1])
    return graph.op("Transpose", graph.op("Reshape", x, by_head), perm=[0, 2, 1, 3])


def _extend_cache(graph: Graph, new: str, parents: str, name: str) -> str:
    earlier = graph.op("Gather", graph.input(name, TensorProto.FLOAT), parents)
    return graph.output(graph.op("Concat", earlier, new, axis=2), f"next_{name}")

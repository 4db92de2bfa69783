"""Whisper's weights as three ONNX graphs with int8 matrix products.

The graphs are written by hand and not traced, so that they take a window of any length, share one copy of an
utterance's keys and values between its hypotheses, and give out their cross-attention weights.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save_model

from espnet_avsr.search.whisper.engine import MAX_UTTERANCES

type Weights = Callable[[str], np.ndarray]  # float32, by the name that transformers gives the weight

_MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own operators
_INT8_MAX = 127
_LARGE_TENSOR_BYTES = 4096  # larger tensors go to a file beside the graph, which ONNX Runtime maps into memory
_FILE_ALIGNMENT_BYTES = 64


def write_graphs(folder: Path, weights: Weights, config: Any) -> None:
    """Write encoder.onnx, memory.onnx and decoder.onnx. `config` is a WhisperConfig of transformers."""
    for name, build in {"encoder": _encoder, "memory": _memory, "decoder": _decoder}.items():
        with _graph(folder / f"{name}.onnx", weights) as graph:
            build(graph, config)


def _encoder(graph: "_Graph", config: Any) -> None:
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
    bias = graph.input("attention_bias", TensorProto.FLOAT)
    for number in range(config.encoder_layers):
        layer = f"model.encoder.layers.{number}"
        normed = graph.quantize(graph.norm(x, f"{layer}.self_attn_layer_norm"))
        projected = [graph.linear(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"]
        attended = graph.op(
            "MultiHeadAttention", *projected, "", "", bias, num_heads=config.encoder_attention_heads, domain=_MICROSOFT
        )
        x = graph.op("Add", x, graph.linear(graph.quantize(attended), f"{layer}.self_attn.out_proj"))
        x = graph.op("Add", x, _feed_forward(graph, x, layer))
    graph.output(graph.norm(x, "model.encoder.layer_norm"), "encoded")


def _memory(graph: "_Graph", config: Any) -> None:
    """The encoder's output (T, D) to each decoder layer's keys (heads, size, T) and values (heads, T, size)."""
    encoded = graph.quantize(graph.input("encoded", TensorProto.FLOAT))
    by_head = np.array([0, config.decoder_attention_heads, -1])  # in ONNX, 0 keeps a dimension
    for number in range(config.decoder_layers):
        for part, order in (("k", [1, 2, 0]), ("v", [1, 0, 2])):
            projected = graph.linear(encoded, f"model.decoder.layers.{number}.encoder_attn.{part}_proj")
            graph.output(graph.op("Transpose", graph.op("Reshape", projected, by_head), perm=order), f"{part}{number}")


def _decoder(graph: "_Graph", config: Any) -> None:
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
            _split_heads(graph, graph.linear(normed, f"{layer}.self_attn.{part}_proj"), config) for part in "qkv"
        )
        keys = _extend_cache(graph, keys, parents, f"token_keys_{number}")
        values = _extend_cache(graph, values, parents, f"token_values_{number}")
        scores = graph.op("FusedMatMul", queries, keys, transB=1, alpha=scale, domain=_MICROSOFT)
        attention = graph.op("Softmax", graph.op("Add", scores, causal_bias))
        attended = graph.op("Transpose", graph.op("MatMul", attention, values), perm=[0, 2, 1, 3])
        attended = graph.op("Reshape", attended, shape)
        x = graph.op("Add", x, graph.linear(graph.quantize(attended), f"{layer}.self_attn.out_proj"))

        normed = graph.quantize(graph.norm(x, f"{layer}.encoder_attn_layer_norm"))
        queries = graph.linear(normed, f"{layer}.encoder_attn.q_proj", scale)
        attended = graph.op("Reshape", _cross_attention(graph, queries, number, config), shape)
        x = graph.op("Add", x, graph.linear(graph.quantize(attended), f"{layer}.encoder_attn.out_proj"))

        x = graph.op("Add", x, _feed_forward(graph, x, layer))
    last = graph.norm(graph.op("Gather", x, np.int64(-1), axis=1), "model.decoder.layer_norm")
    logits = graph.linear(graph.quantize(last), "proj_out")
    graph.output(
        graph.op("LogSoftmax", graph.op("Add", logits, graph.input("token_bias", TensorProto.FLOAT))), "log_probs"
    )


def _feed_forward(graph: "_Graph", x: str, layer: str) -> str:
    hidden = graph.linear(graph.quantize(graph.norm(x, f"{layer}.final_layer_norm")), f"{layer}.fc1")
    return graph.linear(graph.quantize(graph.op("Gelu", hidden)), f"{layer}.fc2")


def _cross_attention(graph: "_Graph", queries: str, layer: int, config: Any) -> str:
    """Each utterance has inputs of its own. Reading them is most of a step's time, and padding would add to it."""
    heads = config.decoder_attention_heads
    queries = graph.op("Reshape", queries, np.array([-1, heads, config.d_model // heads]))
    queries = graph.op("Transpose", queries, perm=[1, 0, 2])
    attended = []
    for utterance, own in enumerate(graph.split(queries, "queries_per_utterance", MAX_UTTERANCES, axis=1)):
        scores = graph.op("MatMul", own, graph.input(f"k{layer}_{utterance}", TensorProto.FLOAT))
        attention = graph.op("Softmax", graph.op("Add", scores, f"frame_bias_{utterance}"))
        if utterance == 0:
            attention = graph.output(attention, f"attention_{layer}")
        attended.append(graph.op("MatMul", attention, graph.input(f"v{layer}_{utterance}", TensorProto.FLOAT)))
    return graph.op("Transpose", graph.op("Concat", *attended, axis=1), perm=[1, 0, 2])


def _split_heads(graph: "_Graph", x: str, config: Any) -> str:
    by_head = np.array([0, 0, config.decoder_attention_heads, -1])
    return graph.op("Transpose", graph.op("Reshape", x, by_head), perm=[0, 2, 1, 3])


def _extend_cache(graph: "_Graph", new: str, parents: str, name: str) -> str:
    earlier = graph.op("Gather", graph.input(name, TensorProto.FLOAT), parents)
    return graph.output(graph.op("Concat", earlier, new, axis=2), f"next_{name}")


class _Graph:
    """An ONNX graph under construction. A value is its name; an array given in place of one becomes a constant."""

    def __init__(self, weights: Weights, data_file: BinaryIO) -> None:
        self.weights = weights
        self._data_file = data_file
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input(self, name: str, element_type: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, element_type, None))
        return name

    def output(self, value: str, name: str) -> str:
        """Name the value that was just made, and give it out."""
        assert self.nodes[-1].output[0] == value
        self.nodes[-1].output[0] = name
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        return name

    def op(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        result = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def split(self, x: str, sizes: str, count: int, axis: int) -> list[str]:
        parts = [f"Split_{len(self.nodes)}_{number}" for number in range(count)]
        self.nodes.append(helper.make_node("Split", [x, sizes], parts, axis=axis))
        return parts

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, self.weights(f"{name}.weight"), self.weights(f"{name}.bias"))

    def quantize(self, x: str) -> tuple[str, str]:
        """8-bit values, and the peak of each frame or token that scales them.

        One scale for the whole tensor would be a little faster. But Whisper has frames with very large values, and
        an utterance's words would depend on the others in its batch.
        """
        peak = self.op("ReduceMax", self.op("Abs", x), np.array([-1]))
        peak = self.op("Add", peak, np.float32(1e-12))
        return self.op("QuantizeLinear", self.op("Div", x, peak), np.float32(1 / _INT8_MAX), np.uint8(128)), peak

    def linear(self, quantized: tuple[str, str], name: str, scale: float = 1.0) -> str:
        """A linear layer, times `scale`. Each output channel of the weight has a step size of its own."""
        values, peak = quantized
        weight = self.weights(f"{name}.weight")
        steps = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _INT8_MAX
        rounded = np.rint(weight / steps[:, None]).astype(np.int8).T
        inputs = (values, rounded, np.float32(1 / _INT8_MAX), steps * scale, np.uint8(128))
        product = self.op("Mul", self.op("MatMulIntegerToFloat", *inputs, domain=_MICROSOFT), peak)
        if name.endswith(("k_proj", "proj_out")):  # these have no bias
            return product
        return self.op("Add", product, self.weights(f"{name}.bias") * scale)

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant_{len(self.constants)}"
        if array.nbytes < _LARGE_TENSOR_BYTES:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        file = self._data_file
        file.write(bytes(-file.tell() % _FILE_ALIGNMENT_BYTES))
        tensor = TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": Path(file.name).name, "offset": file.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        file.write(np.ascontiguousarray(array).data)
        self.constants.append(tensor)
        return name


@contextmanager
def _graph(path: Path, weights: Weights) -> Iterator[_Graph]:
    with path.with_suffix(".weights").open("wb") as data_file:
        graph = _Graph(weights, data_file)
        yield graph
    body = helper.make_graph(graph.nodes, path.stem, graph.inputs, graph.outputs, graph.constants)
    operator_sets = [helper.make_opsetid("", 21), helper.make_opsetid(_MICROSOFT, 1)]
    save_model(helper.make_model(body, opset_imports=operator_sets, ir_version=10), path)

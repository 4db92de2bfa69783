"""wav2vec2 encoders under a CTC head as ONNX graphs with int8 matrix products, for a CPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import TensorProto

from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.nn.onnx_graph import MICROSOFT, Graph, new_graph
from espnet_avsr.nn.torchscript import EncodersWithHead
from espnet_avsr.nn.waveform_ctc import WithFeatureExtractor

_SMALL = 1e-4


@dataclass(frozen=True)
class Parts:
    encoders: Sequence[Any]
    head: Any
    normalizes: bool  # whether the samples get zero mean and unit variance first


def plain_parts(net: Any) -> Parts | None:
    """The parts of the `net` of a `WaveformCtc`, if it has only the layers that `write_graphs` knows."""
    if isinstance(net, EncodersWithHead):
        return Parts(list(net.encoders), net.head, normalizes=False)
    if isinstance(net, WithFeatureExtractor) and _is_plain(net.net):
        return Parts([net.net.base_model], net.net.lm_head, net.extractor.do_normalize)
    return None


def _is_plain(encoder: Any) -> bool:
    config = encoder.config
    return (
        config.model_type in ("wav2vec2", "hubert")
        and config.hidden_act == config.feat_extract_activation == "gelu"
        and config.layer_norm_eps == 1e-5
        and getattr(config, "feat_proj_layer_norm", True)
        and not any(getattr(config, key, None) for key in ("add_adapter", "adapter_attn_dim", "conv_pos_batch_norm"))
    )


def write_graphs(parts: Parts, folder: Path) -> None:
    """Write what `Int8Wav2Vec2` runs: for each encoder a graph of its convolutions, and one graph of all the rest."""
    encoders, head = parts.encoders, parts.head
    np.save(folder / "normalizes.npy", parts.normalizes)

    def weight(name: str) -> np.ndarray:
        number, *path, kind = name.split(".")
        return getattr(encoders[int(number)].get_submodule(".".join(path)), kind).detach().numpy()

    with new_graph(folder / "transformer.onnx", weight) as graph:
        outputs = [
            _transformer(graph, graph.input(f"features_{number}", TensorProto.FLOAT), str(number), encoder)
            for number, encoder in enumerate(encoders)
        ]
        logits = graph.op("MatMul", graph.op("Concat", *outputs, axis=2), head.weight.detach().numpy().T)
        logits = graph.op("Squeeze", graph.op("Add", logits, head.bias.detach().numpy()), np.array([0]))
        graph.output(graph.op("LogSoftmax", logits), "log_probs")
    for number, encoder in enumerate(encoders):
        config, name = encoder.config, f"{number}.feature_extractor.conv_layers"
        with new_graph(folder / f"convolutions_{number}.onnx", weight) as graph:
            graph.output(_convolutions(graph, name, config), "features")
        first = {
            "kernels": config.conv_kernel,
            "strides": config.conv_stride,
            "weight": weight(f"{name}.0.conv.weight")[:, 0],
        }
        if config.feat_extract_norm == "group":
            first |= {"gain": weight(f"{name}.0.layer_norm.weight"), "bias": weight(f"{name}.0.layer_norm.bias")}
        else:
            first["bias"] = (
                weight(f"{name}.0.conv.bias") if config.conv_bias else np.zeros(config.conv_dim[0], np.float32)
            )
        np.savez(folder / f"first_layer_{number}.npz", **first)


def _convolutions(graph: Graph, name: str, config: Any) -> str:
    """Windows of samples to frames (T, channels). Each convolution is a matrix product over windows of its input.

    The first one stays in float32, since samples need more than eight bits. Its weights are inputs.
    """
    x = graph.op("Gemm", *(graph.input(each, TensorProto.FLOAT) for each in ("windows", "weight", "bias")), transB=1)
    for number, (kernel, stride) in enumerate(zip(config.conv_kernel, config.conv_stride, strict=True)):
        if number > 0:
            weight = graph.weights(f"{name}.{number}.conv.weight").transpose(0, 2, 1)
            bias = graph.weights(f"{name}.{number}.conv.bias") if config.conv_bias else None
            x = graph.product(graph.quantize(_windows(graph, x, kernel, stride)), weight.reshape(len(weight), -1), bias)
        if config.feat_extract_norm == "layer":
            x = graph.norm(x, f"{name}.{number}.layer_norm")
        x = graph.op("Gelu", x)
    return x


def _windows(graph: Graph, x: str, kernel: int, stride: int) -> str:
    """(T, C) to (T', kernel × C)."""
    count = graph.op("Sub", graph.op("Squeeze", graph.op("Shape", x, end=1)), np.int64(kernel - 1))
    starts = graph.op("Unsqueeze", graph.op("Range", np.int64(0), count, np.int64(stride)), np.array([1]))
    return graph.op("Flatten", graph.op("Gather", x, graph.op("Add", starts, np.arange(kernel))))


def _transformer(graph: Graph, features: str, name: str, encoder: Any) -> str:
    """(T, channels) to (1, T, D)."""
    config, typical = encoder.config, iter(_typical_inputs(encoder))
    x = graph.norm(graph.op("Unsqueeze", features, np.array([0])), f"{name}.feature_projection.layer_norm")
    x = graph.linear(graph.quantize(x), f"{name}.feature_projection.projection")
    x = graph.op("Add", x, _positions(graph, x, f"{name}.encoder.pos_conv_embed.conv", config))
    norm_first = config.do_stable_layer_norm
    if not norm_first:
        x = graph.norm(x, f"{name}.encoder.layer_norm")
    for number in range(config.num_hidden_layers):
        layer = f"{name}.encoder.layers.{number}"
        for block, norm in ((_attention, f"{layer}.layer_norm"), (_feed_forward, f"{layer}.final_layer_norm")):
            if norm_first:
                x = graph.op("Add", x, block(graph, graph.norm(x, norm), layer, config, next(typical)))
            else:
                x = graph.norm(graph.op("Add", x, block(graph, x, layer, config, next(typical))), norm)
    return graph.norm(x, f"{name}.encoder.layer_norm") if norm_first else x


def _positions(graph: Graph, x: str, name: str, config: Any) -> str:
    kernel = config.num_conv_pos_embeddings
    inputs = (graph.op("Transpose", x, perm=[0, 2, 1]), graph.weights(f"{name}.weight"), graph.weights(f"{name}.bias"))
    positions = graph.op(
        "Conv", *inputs, group=config.num_conv_pos_embedding_groups, pads=[kernel // 2, (kernel - 1) // 2]
    )
    return graph.op("Gelu", graph.op("Transpose", positions, perm=[0, 2, 1]))


def _attention(graph: Graph, x: str, layer: str, config: Any, typical: np.ndarray) -> str:
    name = f"{layer}.attention"
    projected = _balanced_linears(graph, x, [f"{name}.{part}_proj" for part in "qkv"], typical)
    attended = graph.op("MultiHeadAttention", *projected, num_heads=config.num_attention_heads, domain=MICROSOFT)
    return graph.linear(graph.quantize(attended), f"{name}.out_proj")


def _feed_forward(graph: Graph, x: str, layer: str, _config: Any, typical: np.ndarray) -> str:
    (hidden,) = _balanced_linears(graph, x, [f"{layer}.feed_forward.intermediate_dense"], typical)
    return graph.linear(graph.quantize(graph.op("Gelu", hidden)), f"{layer}.feed_forward.output_dense")


def _balanced_linears(graph: Graph, x: str, names: Sequence[str], typical: np.ndarray) -> list[str]:
    """Linear layers of one input, of which `typical` (T, D) is an example.

    A few channels of the input are always far larger than the rest, and would use up the eight bits. So each
    channel's mean moves into the biases, and a part of its scale into the weights.
    """
    weights = [graph.weights(f"{name}.weight") for name in names]
    mean = typical.mean(axis=0)
    input_peaks = np.abs(typical - mean).max(axis=0) + _SMALL
    weight_peaks = np.abs(np.concatenate(weights)).max(axis=0) + _SMALL
    scales = np.sqrt(input_peaks / weight_peaks)
    quantized = graph.quantize(graph.op("Mul", graph.op("Sub", x, mean), 1 / scales))
    outputs = []
    for name, weight in zip(names, weights, strict=True):
        # What all keys share cancels in the softmax.
        bias = None if name.endswith("k_proj") else graph.weights(f"{name}.bias") + weight @ mean
        outputs.append(graph.product(quantized, weight * scales, bias))
    return outputs


def _typical_inputs(encoder: Any) -> list[np.ndarray]:
    """The input (T, D) of each attention and feed-forward block in turn, for a sound that is somewhat like speech."""
    inputs: list[np.ndarray] = []
    hooks = [
        linear.register_forward_pre_hook(lambda _module, given: inputs.append(given[0][0].numpy()))
        for layer in encoder.encoder.layers
        for linear in (layer.attention.q_proj, layer.feed_forward.intermediate_dense)
    ]
    with torch.no_grad():
        encoder(torch.from_numpy(_syllables())[None])
    for hook in hooks:
        hook.remove()
    return inputs


def _syllables() -> np.ndarray:
    """Three seconds of buzzes and hisses, each through three random formants."""
    rng, length = np.random.default_rng(0), SAMPLE_RATE // 8
    hertz, sounds = np.fft.rfftfreq(length, 1 / SAMPLE_RATE), []
    for number in range(24):
        source = rng.normal(size=length) if number % 3 == 0 else np.arange(length) % rng.integers(70, 160) == 0
        formants = rng.uniform([300, 900, 2300], [800, 2200, 3500])
        response = sum(1 / (1 + 1j * (hertz - formant) / 80) for formant in formants)
        sound = np.fft.irfft(np.fft.rfft(source) * response) * np.hanning(length)
        sounds.append(sound / sound.std() * rng.uniform(0.1, 1))
    return np.concatenate(sounds).astype(np.float32)

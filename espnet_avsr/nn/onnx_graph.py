"""Writing an ONNX graph by hand, with int8 matrix products."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save_model

type Weights = Callable[[str], np.ndarray]  # float32, by the name that transformers gives the weight

MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own operators
_INT8_MAX = 127
_LARGE_TENSOR_BYTES = 4096  # larger tensors go to a file beside the graph, which ONNX Runtime maps into memory
_FILE_ALIGNMENT_BYTES = 64


class Graph:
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

        One scale for the whole tensor would be a little faster. But these networks have frames with very large
        values, and an utterance's words would depend on the others in its batch.
        """
        peak = self.op("ReduceMax", self.op("Abs", x), np.array([-1]))
        peak = self.op("Add", peak, np.float32(1e-12))
        return self.op("QuantizeLinear", self.op("Div", x, peak), np.float32(1 / _INT8_MAX), np.uint8(128)), peak

    def linear(self, quantized: tuple[str, str], name: str) -> str:
        """The linear layer of that name."""
        return self.product(quantized, self.weights(f"{name}.weight"), self.weights(f"{name}.bias"))

    def product(self, quantized: tuple[str, str], weight: np.ndarray, bias: np.ndarray | str | None = None) -> str:
        """With `weight` (outputs, inputs), each row of which gets a step size of its own."""
        values, peak = quantized
        steps = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _INT8_MAX
        rounded = np.rint(weight / steps[:, None]).astype(np.int8).T
        inputs = (values, rounded, np.float32(1 / _INT8_MAX), steps, np.uint8(128))
        product = self.op("Mul", self.op("MatMulIntegerToFloat", *inputs, domain=MICROSOFT), peak)
        return product if bias is None else self.op("Add", product, bias)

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
def new_graph(path: Path, weights: Weights) -> Iterator[Graph]:
    with path.with_suffix(".weights").open("wb") as data_file:
        graph = Graph(weights, data_file)
        yield graph
    body = helper.make_graph(graph.nodes, path.stem, graph.inputs, graph.outputs, graph.constants)
    operator_sets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    save_model(helper.make_model(body, opset_imports=operator_sets, ir_version=10), path)

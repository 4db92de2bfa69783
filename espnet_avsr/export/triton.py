"""A model repository for Triton's ONNX Runtime backend."""

from pathlib import Path

from espnet_avsr.export.onnx import OUTPUT, export_onnx
from espnet_avsr.export.traceable import Traceable
from espnet_avsr.io.files import write_lines
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.models.onnx import graph_inputs

_TYPES = {"float32": "TYPE_FP32", "uint8": "TYPE_UINT8", "bool": "TYPE_BOOL"}


def export_triton(source: Traceable, folder: Path, int8: bool) -> float:
    """Requests are not batched, since padding would change the result."""
    name = f"{'avsr' if source.info.pixels else 'asr'}_{source.info.lang}_{SAMPLE_RATE}"
    (folder / name / "1").mkdir(parents=True)
    inputs = graph_inputs(source.example(1), source.info)
    tensors = [("input", key, _TYPES[x.dtype.name], [1, -1, *x.shape[2:]]) for key, x in inputs.items()]
    tensors.append(("output", OUTPUT, _TYPES["float32"], [1, -1, len(source.acoustic.tokens)]))
    lines = [f'{side} {{ name: "{key}" data_type: {kind} dims: {dims} }}' for side, key, kind, dims in tensors]
    write_lines(
        folder / name / "config.pbtxt", [f'name: "{name}"', 'backend: "onnxruntime"', "max_batch_size: 0", *lines]
    )
    return export_onnx(source, folder / name / "1", int8)

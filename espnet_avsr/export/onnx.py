"""ONNX, in float32 or with int8 matrix products."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch

from espnet_avsr.export.traceable import TRACED_SECONDS, Traceable
from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.extras import require
from espnet_avsr.models.contract import NGRAM
from espnet_avsr.models.onnx import GRAPH, OnnxExport, graph_inputs, write_description
from espnet_avsr.store.folder import DECODE_CONFIG, TIMING
from espnet_avsr.text.tokens import BPE_FILE, TOKENS_FILE

OUTPUT = "log_probs"
_TOLERANCE = 0.002  # of the mean total variation distance per frame
_INT8_TOLERANCE = 0.15


def export_onnx(source: Traceable, folder: Path, int8: bool) -> float:
    """Returns how far the export is from its source."""
    require("onnxscript", "export", "an ONNX export")
    example = graph_inputs(source.example(TRACED_SECONDS), source.info)
    inputs = {name: torch.from_numpy(x) for name, x in example.items()}
    lengths = {name: {1: "samples" if name == "speech" else "frames"} for name in inputs}
    with _quietly(), torch.no_grad(), tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            program = torch.onnx.export(
                source.graph, kwargs=inputs, output_names=[OUTPUT], dynamic_shapes=lengths, verbose=False
            )
        except torch.onnx.OnnxExporterError as error:
            raise UserError(
                f"this model cannot be exported to ONNX: {first_line(error.__cause__ or error)[:200]}"
            ) from None
        assert program
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this machine
        program.model.graph.metadata_props.clear()
        program.save(Path(scratch if int8 else folder, GRAPH))
        if int8:
            _quantise(Path(scratch, GRAPH), folder / GRAPH)
    write_description(folder, source.info, source.acoustic.tokens, source.acoustic.blank)
    for name in (TOKENS_FILE, BPE_FILE, TIMING, NGRAM):
        source.copy(name, folder / name)
    if (folder / NGRAM).exists():
        source.copy(DECODE_CONFIG, folder / DECODE_CONFIG)
    return source.check(OnnxExport(folder).ctc_output().log_probs, _INT8_TOLERANCE if int8 else _TOLERANCE)


def _quantise(graph: Path, out: Path) -> None:
    """Seven bits for the weights, because eight overflow on processors without VNNI."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(graph)
    del model.graph.value_info[:]  # the quantiser transposes weights, and fails if their old shapes are recorded
    # A mel filter bank takes power, whose range is far too wide for eight bits.
    spectral = [node.name for node in model.graph.node if any("mel_scale" in name for name in node.input)]
    large = any(file != graph for file in graph.parent.iterdir())
    settings = {
        "per_channel": True,
        "reduce_range": True,
        "nodes_to_exclude": spectral,
        "use_external_data_format": large,
    }
    quantize_dynamic(model, out, ["MatMul"], extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT}, **settings)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)

"""Running our int8 graphs on a CPU."""

from pathlib import Path

import onnxruntime

from espnet_avsr.runtime.threads import compute_threads


def int8_session(graph: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = compute_threads()
    options.enable_mem_pattern = False  # it would plan anew for every length of input
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Without VNNI instructions, the sums of products of uint8 and int8 would overflow.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

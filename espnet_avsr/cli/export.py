"""`espnet-avsr export`"""

import argparse

from espnet_avsr.cli.parser import Parser, absolute, require_unused
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an exp/asr_<tag> folder, a pack, the published models or a hub CTC model")
    add("--format", type=str.lower, choices=["torchscript", "onnx", "triton"], required=True)
    add("--out", type=absolute, required=True, help="a new or empty folder")
    add("--int8", action="store_true", help="quantise the matrix products (onnx and triton)")
    add("--without", choices=["audio", "video"], help="leave out that input; torchscript never has video")
    add("--lang", type=str.lower, help="of the published models: kk, ru or rukk")


def main(args: argparse.Namespace) -> int:
    scripted = args.format == "torchscript"
    if scripted and (args.int8 or args.without == "audio"):
        raise UserError("a torchscript export takes sound, in float32: use --format onnx")
    require_unused(args.out)
    from espnet_avsr.export.onnx import export_onnx
    from espnet_avsr.export.torchscript import export_torchscript
    from espnet_avsr.export.traceable import CHECKED_SECONDS, Traceable
    from espnet_avsr.export.triton import export_triton
    from espnet_avsr.store.loader import load_model

    source = Traceable(load_model(args.model, args.lang), "video" if scripted else args.without)
    with atomic_folder(args.out) as out:
        if scripted:
            distance = export_torchscript(source, out)
        elif args.format == "onnx":
            distance = export_onnx(source, out, args.int8)
        else:
            distance = export_triton(source, out, args.int8)
    inputs = {"sound": source.info.uses_audio, "lip crops": source.info.pixels}
    print(f"{shown(args.out)}: takes {' and '.join(name for name, used in inputs.items() if used)}")
    lengths = f"{len(CHECKED_SECONDS)} lengths from {CHECKED_SECONDS[0]} to {CHECKED_SECONDS[-1]} s"
    print(f"Checked against its source at {lengths}: the mean total variation distance is at most {distance:.5f}")
    return 0

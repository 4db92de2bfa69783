"""`espnet-avsr export`"""

import argparse

from espnet_avsr.cli.parser import Parser, absolute, require_unused
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an exp/asr_<tag> folder, a pack, a published release or a hub CTC model")
    add("--format", type=str.lower, choices=["torchscript", "onnx", "triton"], required=True)
    add("--out", type=absolute, required=True, help="a new or empty folder")
    add("--int8", action="store_true", help="quantise the matrix products (onnx and triton)")
    add("--without", choices=["audio", "video"], help="leave out that input; torchscript never has video")
    add("--lang", type=str.lower, help="of a published release: kk, ru or rukk")


def main(args: argparse.Namespace) -> int:
    scripted = args.format == "torchscript"
    if scripted and (args.int8 or args.without == "audio"):
        raise UserError("a torchscript export takes sound, in float32: use --format onnx")
    require_unused(args.out)
    from espnet_avsr.export.onnx import export_onnx
    from espnet_avsr.export.source import CHECKED_SECONDS, source_of
    from espnet_avsr.export.torchscript import export_torchscript
    from espnet_avsr.export.triton import export_triton

    with (
        source_of(args.model, args.lang, "video" if scripted else args.without) as source,
        atomic_folder(args.out) as out,
    ):
        graph = export_onnx if args.format == "onnx" else export_triton
        moved = export_torchscript(source, out) if scripted else graph(source, out, args.int8)
    info = source.acoustic.info
    print(f"{shown(args.out)}: takes {' and '.join(['sound'] * info.uses_audio + ['lip crops'] * bool(info.pixels))}")
    lengths = f"{len(CHECKED_SECONDS)} lengths from {CHECKED_SECONDS[0]} to {CHECKED_SECONDS[-1]} s"
    print(f"Checked against its source at {lengths}: at most {moved:.3%} of a frame's probability moved, on average")
    return 0

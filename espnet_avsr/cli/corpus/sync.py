"""`espnet-avsr corpus sync`"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from espnet_avsr.cli.corpus import add_corpus, warn_left_out
from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.progress import counted
from espnet_avsr.media.source import ROI_SIZE


def add_arguments(parser: Parser) -> None:
    add_corpus(parser)


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.corpus.offsets import fit_sync, measure_offsets, offset_lines
    from espnet_avsr.corpus.store import store_clips
    from espnet_avsr.curation.contents import read_contents
    from espnet_avsr.face.sync import CONFIDENT, TOLERANCE_MS

    contents = read_contents(args.corpus, args.lang, args.nj, clean=None)
    with tempfile.TemporaryDirectory() as folder:
        stored, left_out, _ = store_clips(contents.utterances, Path(folder), ROI_SIZE, contents.lang, args.nj)
        offsets = measure_offsets(stored, partial(fit_sync, stored, args.nj), args.nj)
    warn_left_out(contents.left_out | left_out)
    print(*offset_lines(offsets), sep="\n")
    faults, unsure = sum(o.is_fault for o in offsets.values()), sum(o.confidence < CONFIDENT for o in offsets.values())
    print(
        f"{counted(len(offsets), 'clip')}: {faults} more than {TOLERANCE_MS} ms off, {unsure} unsure", file=sys.stderr
    )
    return 0

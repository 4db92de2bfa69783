"""`espnet-avsr corpus sync`"""

import argparse
import sys

from espnet_avsr.cli.corpus import add_corpus, warn_left_out
from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.progress import counted


def add_arguments(parser: Parser) -> None:
    add_corpus(parser)


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.corpus.offsets import measure_recordings, offset_lines
    from espnet_avsr.curation.contents import read_contents
    from espnet_avsr.face.sync import CONFIDENT, TOLERANCE_MS

    contents = read_contents(args.corpus, args.lang, args.nj, clean=None)
    offsets, left_out = measure_recordings(contents.utterances, args.nj)
    warn_left_out(contents.left_out | left_out)
    print(*offset_lines(offsets), sep="\n")
    faults, unsure = sum(o.is_fault for o in offsets.values()), sum(o.confidence < CONFIDENT for o in offsets.values())
    print(
        f"{counted(len(offsets), 'clip')}: {faults} more than {TOLERANCE_MS} ms off, {unsure} unsure", file=sys.stderr
    )
    return 0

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
    from espnet_avsr.curation.contents import open_corpus
    from espnet_avsr.face.sync import CONFIDENT, TOLERANCE_MS

    with open_corpus(args.corpus, args.lang, args.nj, clean=None) as contents:
        offsets, left_out = measure_recordings(contents.utterances, args.nj)
    warn_left_out(contents.left_out | left_out)
    print(*offset_lines(offsets), sep="\n")
    faults = sum(offset.is_fault for offset in offsets.values())
    unsure = sum(offset.confidence < CONFIDENT for offset in offsets.values())
    clips = counted(len(offsets), "clip")
    print(f"{clips}: {faults} more than {TOLERANCE_MS} ms off, {unsure} unsure", file=sys.stderr)
    return 0

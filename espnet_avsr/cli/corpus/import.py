"""`espnet-avsr corpus import`"""

import argparse
import sys
from pathlib import Path

from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.progress import counted


def add_arguments(parser: Parser) -> None:
    parser.add_argument("video", metavar="VIDEO", type=Path, help="a video or sound file of one speaker")
    parser.add_argument("subtitles", metavar="SUBTITLES", type=Path, help="SRT or WebVTT")
    parser.add_argument("--speaker", metavar="ID", required=True, help="the name of the speaker's folder")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the corpus to add to")
    parser.add_jobs()


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.curation.subtitles import import_recording, read_cues

    if args.speaker != Path(args.speaker).name or args.speaker[:1] in ("", "."):
        raise UserError(f"--speaker '{args.speaker}' cannot name a folder: leave out slashes and a leading dot")
    written, skipped = import_recording(args.video, read_cues(args.subtitles), args.out / args.speaker, args.nj)
    for reason in skipped:
        print(f"left out: {reason}", file=sys.stderr)
    if not written:
        raise UserError(f"no cue of {args.subtitles} could be cut from {args.video}")
    print(f"{counted(written, 'utterance')} in {args.out / args.speaker}; {len(skipped)} left out")
    return 0

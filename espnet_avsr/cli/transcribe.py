"""`espnet-avsr transcribe`"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from espnet_avsr.cli.parser import Parser, outputs_for, report
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import shown, write_lines


def add_arguments(parser: Parser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="sound or video, up to two minutes each")
    parser.add_argument("--model", required=True, help="an exp/asr_<tag> folder")
    parser.add_argument("--out", type=Path, help="write <stem>.<format> here (default: print)")
    parser.add_argument("--format", choices=["txt", "json"], default="txt", help="default: txt")


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.transcribe.recognizer import Recognizer

    outputs = outputs_for(args.files, args.out, f".{args.format}") if args.out else dict.fromkeys(args.files)
    for file, output in outputs.items():
        # In a corpus, <name>.txt beside a video is its reference.
        if output and output.exists() and output.resolve() == file.with_suffix(".txt").resolve():
            raise UserError(f"{shown(output)} may be the transcript of {file}: delete it, or give another --out")
    recognizer, status = Recognizer.load(args.model), 0
    for file, output in outputs.items():
        try:
            transcript = recognizer.transcribe(file)
        except UserError as error:
            report(error)
            status = USER_ERROR_STATUS
            continue
        if transcript.note:
            print(f"{file}: {transcript.note}", file=sys.stderr)
        as_json = json.dumps({"file": str(file), **asdict(transcript)}, ensure_ascii=False)
        if output:
            write_lines(output, [as_json if args.format == "json" else transcript.text])
        named = f"{file}\t{transcript.text}" if len(outputs) > 1 else transcript.text
        print(as_json if args.format == "json" else named, flush=True)
    return status

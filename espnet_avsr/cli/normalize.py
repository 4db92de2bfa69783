"""`espnet-avsr normalize`"""

import argparse
import io
import sys

from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.errors import UserError
from espnet_avsr.text import LANGUAGES
from espnet_avsr.text.normalize import normalize


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--lang", type=str.lower, choices=LANGUAGES, default="kk", help="default: kk")


def main(args: argparse.Namespace) -> int:
    lines = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(lines, 1):
        if any(character == "\0" or "\udc80" <= character <= "\udcff" for character in line):
            raise UserError(f"line {number} of standard input is not UTF-8 text: convert it to UTF-8")
        sys.stdout.buffer.write(f"{normalize(line, args.lang)}\n".encode())
        sys.stdout.buffer.flush()
    return 0

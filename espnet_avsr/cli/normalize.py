"""`espnet-avsr normalize`"""

import argparse
import io
import sys
from collections.abc import Iterator

from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.errors import UserError
from espnet_avsr.text import LANGUAGES
from espnet_avsr.text.inverse import with_digits
from espnet_avsr.text.normalize import normalize


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--lang", type=str.lower, choices=LANGUAGES, default="kk", help="default: kk")
    parser.add_argument("--inverse", action="store_true", help="the other way: Kazakh and Russian numbers to digits")


def main(args: argparse.Namespace) -> int:
    convert = with_digits if args.inverse else normalize
    for line in input_lines():
        sys.stdout.buffer.write(f"{convert(line, args.lang)}\n".encode())
        sys.stdout.buffer.flush()
    return 0


def input_lines() -> Iterator[str]:
    """The lines of standard input, as they come. A byte that is not UTF-8 arrives as a surrogate character."""
    for number, line in enumerate(io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape"), 1):
        if any(character == "\0" or "\udc80" <= character <= "\udcff" for character in line):
            raise UserError(f"line {number} of standard input is not UTF-8 text: convert it to UTF-8")
        yield line

"""`espnet-avsr punctuate apply`"""

import argparse
from itertools import batched
from pathlib import Path

from espnet_avsr.cli.normalize import input_lines
from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.files import read_text
from espnet_avsr.text.inverse import DIGIT_LANGUAGES, with_digits

_BATCH_LINES = 256


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, nargs="?", help="default: standard input")
    add("--model", required=True, help="a folder that 'punctuate train' has made")
    add("--digits", action="store_true", help="also write numbers as digits")
    add("--lang", type=str.lower, choices=DIGIT_LANGUAGES, default="kk", help="of the numbers; kk takes in Russian too")
    parser.add_device()


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.punctuation.punctuator import Punctuator

    lines = read_text(args.file).splitlines() if args.file else input_lines()
    punctuator = Punctuator.load(args.model, args.device)
    for batch in batched(lines, _BATCH_LINES):
        for words in punctuator.punctuate([line.split() for line in batch]):
            text = " ".join(words)
            print(with_digits(text, args.lang) if args.digits else text)
    return 0

"""`espnet-avsr corpus`: a module for each of its commands."""

import sys
from typing import TYPE_CHECKING

from espnet_avsr.cli.parser import Parser, absolute
from espnet_avsr.text import LANGUAGES

if TYPE_CHECKING:
    from espnet_avsr.corpus.utterance import LeftOut

COMMANDS = {
    "check": "list every problem of a corpus, with its fix",
    "stats": "hours, speakers, vocabulary and plots",
    "sync": "measure each clip's offset between sound and lips",
    "import": "cut long recordings into utterances, with subtitles, an untimed text or none",
    "anonymize": "copy a corpus under random ids, with no metadata",
    "erase": "remove a speaker or an utterance from a corpus and its work folder",
}


def add_corpus(parser: Parser) -> None:
    parser.add_argument("corpus", metavar="DIR", type=absolute, help="a corpus, a Kaldi data dir, or a folder of them")
    parser.add_argument(
        "--lang", type=str.lower, choices=LANGUAGES, help="default: that of a published corpus, or else kk"
    )
    parser.add_jobs()


def warn_left_out(left_out: "LeftOut") -> None:
    for key in sorted(left_out):
        print(f"left out {key}: {left_out[key]}", file=sys.stderr)

"""`espnet-avsr data`"""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from espnet_avsr.cli.parser import Parser, absolute
from espnet_avsr.corpus.layouts import LAYOUTS
from espnet_avsr.recipe.options import CorpusOptions
from espnet_avsr.text import LANGUAGES


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--corpus", type=lambda text: str(absolute(text)), help="<speaker>/<name>.mp4 and .txt (default: the demo)")
    add("--workdir", type=absolute, default=Path.cwd(), help="holds data, dump and exp (default: this folder)")
    add("--corpus_layout", choices=LAYOUTS, help="how the corpus is laid out (default: found from its files)")
    add("--lang", type=str.lower, choices=LANGUAGES, help="how numbers are spelled (default: the corpus's own, or kk)")
    add("--split", choices=["speaker", "utterance"], help="what dev and test hold out (default: speaker)")
    parser.add_jobs()


def given(args: argparse.Namespace, options: type) -> dict[str, Any]:
    """The fields of the dataclass `options` that the user typed."""
    return {field.name: value for field in fields(options) if (value := getattr(args, field.name, None)) is not None}


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.recipe.data_stage import prepare_data
    from espnet_avsr.recipe.workdir import Workdir

    work = Workdir(args.workdir)
    prepare_data(work, work.corpus_options(given(args, CorpusOptions), stage=1), args.nj)
    return 0

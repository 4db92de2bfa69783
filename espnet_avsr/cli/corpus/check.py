"""`espnet-avsr corpus check`"""

import argparse
import json
from collections import Counter
from dataclasses import asdict

from espnet_avsr.cli.corpus import add_corpus
from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.progress import counted


def add_arguments(parser: Parser) -> None:
    add_corpus(parser)
    parser.add_argument("--json", action="store_true")


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.curation.check import find_problems
    from espnet_avsr.curation.contents import open_corpus

    with open_corpus(args.corpus, args.lang, args.nj) as contents:
        problems = find_problems(contents, args.nj)
    total = len(contents.utterances) + len(contents.left_out)
    if args.json:
        print(json.dumps({"utterances": total, "problems": [*map(asdict, problems)]}, ensure_ascii=False, indent=1))
    else:
        for problem in problems:
            print(f"{problem.kind}: {problem.message}")
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(p.kind for p in problems).most_common())
        counts = f"{counted(total, 'utterance')}, {counted(len(problems), 'problem')}"
        print(f"{counts}: {kinds}" if problems else counts)
    return 1 if problems else 0

"""`espnet-avsr corpus erase`"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from espnet_avsr.cli.parser import Parser, absolute
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import counted


def add_arguments(parser: Parser) -> None:
    whose = parser.add_mutually_exclusive_group(required=True)
    whose.add_argument("--speaker", metavar="ID", help="as in utt2spk, or the name of their folder")
    whose.add_argument("--utterance", metavar="ID", help="as in utt2spk")
    parser.add_argument("--workdir", type=absolute, default=Path.cwd(), help="default: this folder")
    parser.add_argument("--corpus", type=absolute, help="default: the one that the work folder remembers")
    parser.add_argument("--yes", action="store_true", help="do not ask")


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.curation.erase import plan_erasure
    from espnet_avsr.recipe.workdir import Workdir

    work = Workdir(args.workdir)
    if not (args.corpus or work.data.is_dir()):
        raise UserError(f"{work.root} is not a work folder: give --workdir DIR or --corpus DIR")
    corpus = work.corpus_options({}, stage=1)
    if args.corpus and str(args.corpus) != corpus.corpus:
        corpus = replace(corpus, corpus=str(args.corpus), corpus_layout=None)
    with work.locked():
        planned = plan_erasure(work, corpus, args.speaker, args.utterance)
        erasure = planned.erasure
        utterances = counted(len(planned.target.utterances), "utterance")
        for path in sorted(erasure.remove):
            print(f"remove {shown(path)}")
        for path in sorted(erasure.rewrite):
            print(f"remove their lines from {shown(path)}")
        if not args.yes:
            print(f"Erase {utterances} for good? [y/N] ", end="", flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                print("Nothing was erased.")
                return 1
        planned.carry_out()
    if planned.other_corpus:
        source = shown(planned.other_corpus.root) if planned.other_corpus.corpus else "other recordings"
        print(f"Erased {utterances}. The data of this work folder comes from {source}, and was left as it is.")
    else:
        print(f"Erased {utterances}. Run the recipe from stage 1 to bring it up to date.")
    for recording in sorted(erasure.shared):
        print(f"Kept, since it may hold other utterances too; cut their part out yourself: {recording}")
    for model in erasure.models:
        print(f"Trained on this data, and kept with its tokens and packs; delete it or train it again: {shown(model)}")
    return 0

"""`espnet-avsr score`"""

import argparse
import json
import sys
from pathlib import Path

from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.progress import counted
from espnet_avsr.score.metrics import Counts, rates
from espnet_avsr.score.transcripts import Pairs, read_transcripts
from espnet_avsr.text import LANGUAGES
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import characters


def add_arguments(parser: Parser) -> None:
    parser.add_argument("ref", metavar="REF", type=Path, help="references: Kaldi text or trn")
    parser.add_argument("hyp", metavar="HYP", type=Path, help="hypotheses, matched to them by id")
    add_text_options(parser)


def add_text_options(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON; rates are in percent")
    parser.add_argument("--no-normalize", action="store_true", help="compare the words as they are typed")
    parser.add_argument("--lang", type=str.lower, choices=LANGUAGES, default="kk", help="default: kk")


def read_pairs(args: argparse.Namespace, hyp: Path) -> Pairs:
    def clean(text: str) -> str:
        return " ".join(text.split()) if args.no_normalize else normalize(text, args.lang)

    pairs = Pairs.of(read_transcripts(args.ref), read_transcripts(hyp), clean)
    if not any(reference for reference, _ in pairs.texts.values()):
        raise UserError(f"{args.ref} has no words to score against: expected lines of an id and its words")
    if pairs.unexpected and len(pairs.missing) == len(pairs.texts):
        raise UserError(
            f"{args.ref} and {hyp} share no id: they start with {pairs.missing[0]} and {pairs.unexpected[0]}"
        )
    for keys, fate in (
        (pairs.missing, "no hypothesis, counted as deletions"),
        (pairs.unexpected, "no reference, not scored"),
    ):
        if keys:
            print(f"warning: {counted(len(keys), 'utterance')} with {fate}: {' '.join(keys[:5])}", file=sys.stderr)
    return pairs


def main(args: argparse.Namespace) -> int:
    pairs = read_pairs(args, args.hyp)
    words, letters = (
        Counts.total(a.counts for a in pairs.aligned(split).values()) for split in (str.split, characters)
    )
    scores = rates(words, letters)
    if args.json:
        counts = {"utterances": words.sentences, "words": words.reference}
        counts |= {kind: getattr(words, kind) for kind in ("hits", "substitutions", "deletions", "insertions")}
        print(
            json.dumps(
                {**scores, **counts, "missing": pairs.missing, "unexpected": pairs.unexpected}, ensure_ascii=False
            )
        )
    else:
        print("  ".join(f"{name.upper()} {rate:.2f}%" for name, rate in scores.items()))
        edits = f"{words.substitutions} substituted, {words.deletions} deleted, {words.insertions} inserted"
        print(f"{counted(words.sentences, 'utterance')}, {counted(words.reference, 'word')}: {edits}")
    return 0

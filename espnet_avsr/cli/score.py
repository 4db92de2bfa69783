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

_IDS_SHOWN = 5


def add_arguments(parser: Parser) -> None:
    parser.add_argument("ref", metavar="REF", type=Path, help="references: Kaldi text or trn")
    parser.add_argument("hyp", metavar="HYP", type=Path, help="hypotheses, matched to them by id")
    add_text_options(parser)


def add_text_options(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON; rates are in percent")
    parser.add_argument("--no-normalize", action="store_true", help="compare the words as they are typed")
    parser.add_argument("--lang", type=str.lower, choices=LANGUAGES, default="kk", help="default: kk")


def read_pairs(args: argparse.Namespace, hyp: Path) -> Pairs:
    """The references of `args` with the hypotheses in `hyp`. It warns of ids that only one side has."""

    def clean(text: str) -> str:
        return " ".join(text.split()) if args.no_normalize else normalize(text, args.lang)

    pairs = Pairs.of(read_transcripts(args.ref), read_transcripts(hyp), clean)
    if not any(pairs.references.values()):
        raise UserError(f"{args.ref} has no words to score against: expected lines of an id and its words")
    if pairs.unexpected and len(pairs.missing) == len(pairs.texts):
        raise UserError(
            f"{args.ref} and {hyp} share no id: they start with {pairs.missing[0]} and {pairs.unexpected[0]}"
        )
    _warn_about(pairs.missing, "no hypothesis, counted as deletions")
    _warn_about(pairs.unexpected, "no reference, not scored")
    return pairs


def _warn_about(keys: list[str], problem: str) -> None:
    if keys:
        examples = " ".join(keys[:_IDS_SHOWN])
        print(f"warning: {counted(len(keys), 'utterance')} with {problem}: {examples}", file=sys.stderr)


def main(args: argparse.Namespace) -> int:
    pairs = read_pairs(args, args.hyp)
    words = Counts.total(alignment.counts for alignment in pairs.aligned(str.split).values())
    letters = Counts.total(alignment.counts for alignment in pairs.aligned(characters).values())
    scores = rates(words, letters)
    if args.json:
        details = {
            "utterances": words.sentences,
            "words": words.reference,
            "hits": words.hits,
            "substitutions": words.substitutions,
            "deletions": words.deletions,
            "insertions": words.insertions,
            "missing": pairs.missing,
            "unexpected": pairs.unexpected,
        }
        print(json.dumps(scores | details, ensure_ascii=False))
    else:
        print("  ".join(f"{name.upper()} {rate:.2f}%" for name, rate in scores.items()))
        edits = f"{words.substitutions} substituted, {words.deletions} deleted, {words.insertions} inserted"
        print(f"{counted(words.sentences, 'utterance')}, {counted(words.reference, 'word')}: {edits}")
    return 0

"""`espnet-avsr compare`"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from espnet_avsr.cli.parser import Parser
from espnet_avsr.cli.score import add_text_options, read_pairs
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.score.significance import RESAMPLES, compare
from espnet_avsr.text.tokens import characters


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("ref", metavar="REF", type=Path, help="references: Kaldi text or trn")
    add("a", metavar="HYP_A", type=_files, help="hypotheses; for several seeds, their files joined by commas")
    add("b", metavar="HYP_B", type=_files)
    add("--by", choices=["utterance", "speaker"], help="what is resampled (default: utterance)")
    add("--utt2spk", type=Path, help="the speakers, for --by speaker (default: utt2spk beside REF)")
    add("--rate", type=str.lower, choices=["wer", "cer"], default="wer", help="default: wer")
    add_text_options(parser)


def main(args: argparse.Namespace) -> int:
    a, b = ([read_pairs(args, file).texts for file in files] for files in (args.a, args.b))
    references, speakers = {key: reference for key, (reference, _) in a[0].items()}, None
    by = args.by or ("speaker" if args.utt2spk else "utterance")
    if by == "speaker":
        speakers = read_table(file := args.utt2spk or args.ref.with_name("utt2spk"))
        if unknown := sorted(key for key in references if not speakers.get(key)):
            raise UserError(f"{file} has no speaker for {unknown[0]}")
    runs_a, runs_b = ([{key: said for key, (_, said) in texts.items()} for texts in runs] for runs in (a, b))
    found = compare(references, runs_a, runs_b, str.split if args.rate == "wer" else characters, speakers)
    if args.json:
        print(json.dumps({**asdict(found), "rate": args.rate, "by": by, "resamples": RESAMPLES}))
        return 0
    low, high = found.interval
    print(f"{args.rate.upper()}: A {found.rate_a:.2f}%, B {found.rate_b:.2f}%")
    print(f"B − A: {found.difference:+.2f} points, 95% interval {low:+.2f} to {high:+.2f}, p = {found.p_value:.4f}")
    print(f"Paired bootstrap, two-sided: {RESAMPLES:,} resamples of {found.units:,} {by}s")
    return 0


def _files(text: str) -> list[Path]:
    return [Path(text)] if Path(text).exists() else [Path(name) for name in text.split(",")]

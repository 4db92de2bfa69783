"""`espnet-avsr compare`"""

import argparse
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from espnet_avsr.cli.parser import Parser
from espnet_avsr.cli.score import add_text_options, read_pairs
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.score.significance import RESAMPLES, SPLITTERS, compare


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("ref", metavar="REF", type=Path, help="references: Kaldi text or trn")
    add("a", metavar="HYP_A", type=_files, help="hypotheses; for several seeds, their files joined by commas")
    add("b", metavar="HYP_B", type=_files)
    add("--by", choices=["utterance", "speaker"], help="what is resampled (default: utterance)")
    add("--utt2spk", type=Path, help="the speakers, for --by speaker (default: utt2spk beside REF)")
    add("--rate", type=str.lower, choices=list(SPLITTERS), default="wer", help="default: wer")
    add_text_options(parser)


def main(args: argparse.Namespace) -> int:
    seeds_a = [read_pairs(args, file) for file in args.a]
    seeds_b = [read_pairs(args, file) for file in args.b]
    references = seeds_a[0].references
    unit = args.by or ("speaker" if args.utt2spk else "utterance")
    speakers = None
    if unit == "speaker":
        speakers = _read_speakers(args.utt2spk or args.ref.with_name("utt2spk"), references)
    result = compare(
        references,
        [pairs.hypotheses for pairs in seeds_a],
        [pairs.hypotheses for pairs in seeds_b],
        SPLITTERS[args.rate],
        speakers,
    )
    if args.json:
        print(json.dumps({**asdict(result), "rate": args.rate, "by": unit, "resamples": RESAMPLES}))
        return 0
    low, high = result.interval
    print(f"{args.rate.upper()}: A {result.rate_a:.2f}%, B {result.rate_b:.2f}%")
    print(f"B − A: {result.difference:+.2f} points, 95% interval {low:+.2f} to {high:+.2f}, p = {result.p_value:.4f}")
    print(f"Paired bootstrap, two-sided: {RESAMPLES:,} resamples of {result.units:,} {unit}s")
    return 0


def _read_speakers(utt2spk: Path, utterances: Iterable[str]) -> dict[str, str]:
    speakers = read_table(utt2spk)
    if unknown := sorted(key for key in utterances if not speakers.get(key)):
        raise UserError(f"{utt2spk} has no speaker for {unknown[0]}")
    return speakers


def _files(text: str) -> list[Path]:
    """Names joined by commas, unless a file has that very name."""
    return [Path(text)] if Path(text).exists() else [Path(name) for name in text.split(",")]

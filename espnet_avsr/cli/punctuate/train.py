"""`espnet-avsr punctuate train`"""

import argparse

from espnet_avsr.cli.parser import Parser, absolute, at_least, existing_file, require_unused
from espnet_avsr.io.files import shown
from espnet_avsr.io.table_formats import Cell, Table

_DEFAULT_ENCODER = "FacebookAI/xlm-roberta-base"


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("files", metavar="TEXT", type=existing_file, nargs="+", help="written Kazakh or Russian, a sentence a line")
    add("--out", type=absolute, required=True, help="the folder of the model")
    add("--encoder", default=_DEFAULT_ENCODER, help=f"a hub name or folder (default: {_DEFAULT_ENCODER})")
    add("--max_epoch", type=at_least(1), default=2, help="default: 2")
    add("--batch_size", type=at_least(1), default=8, help="windows of 128 subwords (default: 8)")
    add("--lr", type=float, default=7e-5, help="the peak learning rate (default: 7e-5)")
    parser.add_device()


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.punctuation.sentences import read_sentences

    require_unused(args.out)
    split = read_sentences(args.files)
    counts = {name: sum(map(len, files.values())) for name, files in split.items()}
    print("Sentences:", ", ".join(f"{count:,} in {name}" for name, count in counts.items()))
    from espnet_avsr.punctuation.training import TrainingOptions, train

    report = train(
        split, args.out, TrainingOptions(args.encoder, args.max_epoch, args.batch_size, args.lr, args.device)
    )
    for name, scores in report.items():
        baseline = scores["baseline"]
        rows: list[list[Cell]] = [
            [mark, row["count"], row["f1"], baseline[mark]["f1"]] for mark, row in scores["model"].items()
        ]
        print(f"\n{Table([f'Test, {name}', 'count', 'F1', 'baseline'], rows, decimals=3).text()}")
    print(f"\nThe baseline gives each word its most usual mark and case in training.\nModel: {shown(args.out)}")
    return 0

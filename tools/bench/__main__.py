"""Times espnet-avsr beside each baseline, in one run and on the same input: python tools/bench [PART ...]

The exit status is 1 if a result disagrees with its baseline's or a target is missed.
"""

import argparse
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench_setup import data_folder

from espnet_avsr.io.table_formats import Table

PARTS = [
    "crops",
    "epoch",
    "search",
    "startup",
    "growth",
    "sync",
    "ctc",
    "lexicon",
    "whisper",
    "hotwords",
    "captions",
    "transcribe",
    "import",
    "numbers",
    "serve",
    "sharing",
    "speakers",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--size", type=float, default=1, help="the share of the input to use, such as 0.1 (default: 1)")
    args = parser.parse_args()
    parts = args.parts or PARTS
    os.environ["AVSR_BENCH_SIZE"] = str(args.size)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    data_folder()
    met = True
    for part in parts:
        table = Table(["Work", "Measured", "Target", "Met"], [])
        print(f"\n## {part}\n\n{table.markdown()}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            for row in import_module(f"bench_{part}").measure(Path(scratch)):
                print(table.markdown_row([row.work, row.measured, row.target, "yes" if row.met else "NO"]), flush=True)
                met &= row.met
    sys.exit(0 if met else 1)

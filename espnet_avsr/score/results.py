"""The result of one model on one set, and Markdown tables of several."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.io.table_formats import Cell, Table
from espnet_avsr.score.metrics import Counts, rates


@dataclass(frozen=True)
class Result:
    experiment: str
    decoding: str
    subset: str
    subset_hash: str
    synthetic: bool
    checkpoint: str
    training: str  # the state of the training that the checkpoint came from
    real_time_factor: float
    missing: int
    counts: dict[str, Counts]  # wer, cer, ter

    @property
    def rates(self) -> dict[str, float]:
        return rates(self.counts["wer"], self.counts["cer"])

    def save(self, path: Path) -> None:
        write_lines(path, [json.dumps({**self.rates, "result": asdict(self)}, ensure_ascii=False, indent=2)])

    @classmethod
    def load(cls, path: Path) -> "Result":
        fields = json.loads(read_text(path))["result"]
        return cls(**{**fields, "counts": {unit: Counts(**counts) for unit, counts in fields["counts"].items()}})


def experiment_report(results: Sequence[Result]) -> Iterator[str]:
    """ESPnet's tables for one experiment, then all five rates."""
    yield from ["# RESULTS", "", f"## exp/{results[0].experiment}"]
    for unit in results[0].counts:
        rows: list[list[Cell]] = [[f"{r.decoding}/{r.subset}", *r.counts[unit].percentages()] for r in results]
        yield from ["", f"### {unit.upper()}", ""]
        yield Table(["dataset", "Snt", "Wrd", "Corr", "Sub", "Del", "Ins", "Err", "S.Err"], rows, decimals=1).markdown()
    yield from comparison(results, "###")


def comparison(results: Sequence[Result], heading: str = "##") -> Iterator[str]:
    """A table for each distinct set, because scores on different sets do not compare."""

    def title(result: Result) -> str:
        return f"{result.subset} (set {result.subset_hash}{', synthetic speech' if result.synthetic else ''})"

    for name, group in groupby(sorted(results, key=title), title):
        rows: list[list[Cell]] = [
            [r.experiment, r.decoding, r.checkpoint, *r.rates.values(), f"{r.real_time_factor:.3f}", r.missing]
            for r in group
        ]
        yield from ["", f"{heading} {name}", ""]
        header = ["experiment", "decoding", "checkpoint", "WER", "CER", "MER", "WIP", "WIL", "RTF", "missing"]
        yield Table(header, rows).markdown()

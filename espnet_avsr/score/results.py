"""The result of one model on one set, and RESULTS.md, which has tables of several."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.io.table_formats import Cell, Table, escape_markdown
from espnet_avsr.score.differences import Settings, find_differences
from espnet_avsr.score.metrics import Counts, rates

_ESPNET_COLUMNS = ["dataset", "Snt", "Wrd", "Corr", "Sub", "Del", "Ins", "Err", "S.Err"]
_COMPARISON_COLUMNS = ["experiment", "decoding", "checkpoint", "WER", "CER", "MER", "WIP", "WIL", "RTF", "missing"]


@dataclass(frozen=True)
class Result:
    """What result.json stores. A new field needs a default, because files of earlier versions lack it."""

    experiment: str  # the name of its folder
    decoding: str  # the name of its folder
    subset: str
    subset_hash: str
    synthetic: bool
    checkpoint: str
    training: str  # the stamp of the training that made the checkpoint
    real_time_factor: float
    missing: int  # utterances without a hypothesis
    counts: dict[str, Counts]  # by "wer", "cer" and "ter"
    language_model: str | None = None

    @property
    def rates(self) -> dict[str, float]:
        return rates(self.counts["wer"], self.counts["cer"])

    def save(self, path: Path) -> None:
        write_lines(path, [json.dumps({**self.rates, "result": asdict(self)}, ensure_ascii=False, indent=2)])

    @classmethod
    def load(cls, path: Path) -> "Result":
        fields = json.loads(read_text(path))["result"]
        fields["counts"] = {unit: Counts(**counts) for unit, counts in fields["counts"].items()}
        return cls(**fields)


type SettingsReader = Callable[[Result], Settings]


def experiment_report(results: Sequence[Result], read_settings: SettingsReader) -> Iterator[str]:
    """Markdown lines for one experiment: ESPnet's tables, then all five rates."""
    yield from ["# RESULTS", "", f"## exp/{results[0].experiment}"]
    for unit in results[0].counts:
        rows: list[list[Cell]] = [
            [f"{result.decoding}/{result.subset}", *result.counts[unit].percentages()]
            for result in results
            if unit in result.counts
        ]
        yield from ["", f"### {unit.upper()}", "", Table(_ESPNET_COLUMNS, rows, decimals=1).markdown()]
    yield from comparison(results, "###", read_settings)


def comparison(
    results: Sequence[Result], heading: str = "##", read_settings: SettingsReader | None = None
) -> Iterator[str]:
    """Markdown lines with a table for each distinct set, because scores on different sets do not compare."""
    for title, group in groupby(sorted(results, key=_set_title), _set_title):
        yield from ["", f"{heading} {title}", ""]
        yield from _comparison_table(list(group), read_settings)


def _set_title(result: Result) -> str:
    remark = ", synthetic speech" if result.synthetic else ""
    return f"{result.subset} (set {result.subset_hash}{remark})"


def _comparison_table(results: Sequence[Result], read_settings: SettingsReader | None) -> Iterator[str]:
    rows: list[list[Cell]] = [
        [
            result.experiment,
            result.decoding,
            result.checkpoint,
            *result.rates.values(),
            f"{result.real_time_factor:.3f}",
            result.missing,
        ]
        for result in results
    ]
    differences = find_differences([read_settings(result) for result in results] if read_settings else [])
    if not any(differences.by_run):
        yield Table(_COMPARISON_COLUMNS, rows).markdown()
        return
    for row, settings in zip(rows, differences.by_run, strict=True):
        row.append("; ".join(settings) or None)
    yield Table([*_COMPARISON_COLUMNS, "settings that differ"], rows).markdown()
    if differences.usual:
        yield from ["", escape_markdown(f"Unless its row says otherwise, a run has {'; '.join(differences.usual)}.")]

"""A report's parts, and how they are written as Markdown, HTML, CSV and LaTeX. Text stays text in each."""

import base64
import csv
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.files import write_lines
from espnet_avsr.io.templates import render

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"Δ": r"$\Delta$", "−": "$-$", "–": "--", "→": r"$\to$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


@dataclass(frozen=True)
class Number:
    """A figure, or with several `values` their mean and sample deviation."""

    values: Sequence[float]
    form: str = ".2f"

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:{self.form.lstrip('+')}}"
        return f"{self.mean:{self.form}}{spread}".replace("-", "−")


type Cell = str | Number | None


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def texts(self) -> list[list[str]]:
        return [["–" if cell is None else str(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[column], Number) for row in self.rows) for column in range(len(self.header))]


@dataclass(frozen=True)
class Plot:
    name: str
    description: str
    png: bytes

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Table | Plot]


def write_document(folder: Path, sections: Sequence[Section]) -> None:
    """The first section's title is the document's."""
    write_lines(folder / "report.md", _markdown(sections))
    write_lines(folder / "report.html", [render("report.html", sections=sections)])
    write_lines(folder / "tables.tex", _latex(sections))
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Plot):
            (folder / f"{part.name}.png").write_bytes(part.png)
        elif isinstance(part, Table):
            write_csv(folder, part)


def write_csv(folder: Path, table: Table) -> None:
    """Plain numbers, with each deviation in a column of its own."""
    columns: list[list[object]] = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        columns.append([_as_text(name), *(round(c.mean, 6) if isinstance(c, Number) else _as_text(c) for c in cells)])
        deviations = [cell.deviation if isinstance(cell, Number) else None for cell in cells]
        if any(deviation is not None for deviation in deviations):
            columns.append([_as_text(f"{name} SD"), *(each and round(each, 6) for each in deviations)])
    with (folder / f"{table.name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(zip(*columns, strict=True))


def _as_text(cell: object) -> str:
    """An apostrophe keeps a spreadsheet from taking a cell for a formula."""
    return re.sub(r"^(?=\s*[=+@-])", "'", "" if cell is None else str(cell))


def _markdown(sections: Sequence[Section]) -> Iterator[str]:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

    for number, section in enumerate(sections):
        yield f"{'\n##' if number else '#'} {escaped(section.title)}"
        for part in section.parts:
            yield ""
            if isinstance(part, Table):
                yield f"| {' | '.join(map(escaped, part.header))} |"
                yield f"|{'|'.join('--:' if numeric else '---' for numeric in part.numeric)}|"
                yield from (f"| {' | '.join(map(escaped, row))} |" for row in part.texts)
            else:
                yield f"![{part.description}]({part.name}.png)" if isinstance(part, Plot) else escaped(part)


def _latex(sections: Sequence[Section]) -> Iterator[str]:
    def escaped(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX))

    yield "% These need the booktabs package, and for Kazakh letters a Unicode engine such as XeLaTeX."
    for title, table in ((s.title, part) for s in sections for part in s.parts if isinstance(part, Table)):
        header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (table.header, *table.texts))
        yield from ["", r"\begin{table}", r"\centering", rf"\caption{{{escaped(title)}}}"]
        yield rf"\label{{tab:{table.name}}}"
        yield rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}"
        yield from [r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}"]

"""A table for people to read, as plain text, Markdown, HTML, LaTeX or CSV. Each format escapes the cells' text."""

import csv
import html
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

_EMPTY_CELL = "–"
_CSV_DECIMALS = 6
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "−": "$-$",
        "–": "--",
        "→": r"$\to$",
        "†": r"$^\dagger$",
        "∅": r"$\emptyset$",
        "<": "$<$",
        ">": "$>$",
        "|": "$|$",
        "[": "{[}",
    }
)
# An underscore between two letters or digits starts no emphasis, so experiment tags stay as they are typed.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Number:
    """One value, or the mean and sample standard deviation of several. CSV leaves out `bold` and `footnote`."""

    values: Sequence[float]
    format_spec: str = ".2f"
    bold: bool = False
    footnote: str = ""  # a sign after the number, such as †

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        text = format(self.mean, self.format_spec).replace("-", "−")
        if self.deviation is not None:
            text += f" ± {self.deviation:{self.format_spec.lstrip('+')}}"
        return text + self.footnote


type Cell = str | int | float | Number | None


@dataclass(frozen=True)
class Table:
    """Columns of numbers are aligned to the right. `name` is a report's file name and LaTeX label for the table."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: int = 2  # of cells that are plain floats
    name: str = "table"

    def text(self) -> str:
        """For a terminal: the first column to the left, and the others to the right."""
        lines = [[self._cell_text(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])] for first, *others in lines)
        return "\n".join("  ".join(cells) for cells in padded)

    def markdown(self) -> str:
        """Without padding, like the tables of ESPnet's RESULTS.md."""
        alignments = "|".join("--:" if numeric else "---" for numeric in self._numeric_columns())
        return "\n".join([self.markdown_row(self.header), f"|{alignments}|", *map(self.markdown_row, self.rows)])

    def markdown_row(self, row: Iterable[Cell]) -> str:
        """One line, for a caller that prints each row as soon as it is known."""
        cells = []
        for cell in row:
            text = escape_markdown(self._cell_text(cell))
            cells.append(f"**{text}**" if _is_bold(cell) else text)
        return f"|{'|'.join(cells)}|"

    def html(self) -> str:
        numeric_columns = self._numeric_columns()

        def html_row(row: Sequence[Cell], tag: str) -> str:
            cells = []
            for cell, numeric in zip(row, numeric_columns, strict=True):
                text = html.escape(self._cell_text(cell))
                if isinstance(cell, Number) and cell.footnote:
                    footnote = html.escape(cell.footnote)
                    text = f'{text.removesuffix(footnote)}<span class="footnote">{footnote}</span>'
                if _is_bold(cell):
                    text = f"<strong>{text}</strong>"
                attributes = ' class="number"' if numeric else ""
                cells.append(f"<{tag}{attributes}>{text}</{tag}>")
            return f"<tr>{''.join(cells)}</tr>"

        rows = [html_row(row, "td") for row in self.rows]
        return "\n".join(["<table>", html_row(self.header, "th"), *rows, "</table>"])

    def latex(self, caption: str) -> str:
        """A `table` environment, which needs the booktabs package."""

        def latex_row(row: Sequence[Cell]) -> str:
            cells = []
            for cell in row:
                text = escape_latex(self._cell_text(cell))
                cells.append(rf"\textbf{{{text}}}" if _is_bold(cell) else text)
            return " & ".join(cells) + r" \\"

        alignments = "".join("r" if numeric else "l" for numeric in self._numeric_columns())
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape_latex(caption)}}}",
            rf"\label{{tab:{self.name}}}",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            latex_row(self.header),
            r"\midrule",
            *map(latex_row, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines)

    def write_csv(self, path: Path) -> None:
        """Plain numbers, with each standard deviation in a column of its own. The BOM tells Excel that it is UTF-8."""
        columns: list[list[object]] = []
        for index, name in enumerate(self.header):
            cells = [row[index] for row in self.rows]
            columns.append([_csv_value(cell) for cell in (name, *cells)])
            deviations = [cell.deviation if isinstance(cell, Number) else None for cell in cells]
            if any(deviation is not None for deviation in deviations):
                columns.append([_csv_value(cell) for cell in (f"{name} SD", *deviations)])
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(zip(*columns, strict=True))

    def _cell_text(self, cell: Cell) -> str:
        if cell is None:
            return _EMPTY_CELL
        return f"{cell:.{self.decimals}f}" if isinstance(cell, float) else str(cell)

    def _numeric_columns(self) -> list[bool]:
        columns = range(len(self.header))
        return [any(isinstance(row[column], int | float | Number) for row in self.rows) for column in columns]


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))


def escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX_ESCAPES)


def _is_bold(cell: Cell) -> bool:
    return isinstance(cell, Number) and cell.bold


def _csv_value(cell: Cell) -> object:
    if cell is None:
        return ""
    if isinstance(cell, str):
        # The apostrophe keeps a spreadsheet from running the text as a formula.
        return re.sub(r"^(?=\s*[=+@-])", "'", cell)
    return round(cell.mean if isinstance(cell, Number) else cell, _CSV_DECIMALS)

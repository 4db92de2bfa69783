"""CSV and TSV files as spreadsheets save them: any usual separator, a title above the header, and empty rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown

SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 100


@dataclass(frozen=True)
class Lines:
    """Where a row is. A row with a line break in a cell has several lines. `indices` count from 0."""

    file: Path
    indices: range

    @classmethod
    def single(cls, file: Path, index: int) -> "Lines":
        return cls(file, range(index, index + 1))

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.indices.start + 1}"


@dataclass(frozen=True)
class Row:
    lines: Lines
    cells: dict[str, str]  # by our name of the column


@dataclass(frozen=True)
class Header:
    first_row: int  # the index of the first line under the header
    separator: str
    columns: dict[str, int]  # from our name of a column to its position
    cells: list[str]


class Spreadsheet:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.lines = io.StringIO(read_text(file)).readlines()

    def find_header(
        self, titles: Mapping[str, Sequence[str]], is_enough: Callable[[Collection[str]], bool]
    ) -> Header | None:
        """The first line whose columns satisfy `is_enough`.

        `titles` gives regular expressions for each column, best first. They are matched with a title in lower case,
        without its spaces and punctuation.
        """
        for index, line in enumerate(self.lines[:_MAX_LINES_ABOVE_HEADER]):
            for separator in SEPARATORS:
                cells = split_line(line, separator)
                plain_cells = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
                columns = {}
                for name, patterns in titles.items():
                    if (position := _first_match(patterns, plain_cells)) is not None:
                        columns[name] = position
                if is_enough(columns):
                    return Header(index + 1, separator, columns, cells)
        return None

    def rows(self, header: Header) -> list[Row]:
        """The rows under the header that are not empty, with single spaces in their cells."""
        try:
            return list(self._rows(header, csv.QUOTE_MINIMAL))
        except UserError:
            if header.separator not in "\t|":
                raise
        # Scripts write these kinds with no quoting, so a quotation mark is then part of the text.
        return list(self._rows(header, csv.QUOTE_NONE))

    def _rows(self, header: Header, quoting: int) -> Iterator[Row]:
        reader = csv.reader(
            self.lines[header.first_row :],
            delimiter=header.separator,
            skipinitialspace=header.separator != "\t",
            quoting=quoting,  # type: ignore[arg-type]
            strict=True,
        )
        start = header.first_row
        try:
            for cells in reader:
                lines = Lines(self.file, range(start, header.first_row + reader.line_num))
                _check_cells(cells, header)
                start = lines.indices.stop
                cells += [""] * (len(header.cells) - len(cells))
                known = {name: " ".join(cells[position].split()) for name, position in header.columns.items()}
                is_repeated_header = cells == header.cells and header.first_row > 0
                if re.search(r"\w", "".join(known.values())) and not is_repeated_header:
                    yield Row(lines, known)
        except csv.Error as error:
            raise UserError(f"{Lines.single(self.file, start)}: {error}") from None


def split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=separator != "\t"), [])
    except csv.Error:  # a line too long to be a row
        return []


def without_lines(file: Path, indices: Collection[int]) -> str:
    """The file's text without those lines. The rest, with its line ends and its BOM, stays as it was."""
    text = file.read_bytes().decode()
    lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
    kept = "".join(line for index, line in enumerate(lines) if index not in indices)
    return f"\ufeff{kept}" if text.startswith("\ufeff") else kept


def _first_match(patterns: Sequence[str], cells: list[str]) -> int | None:
    for pattern in patterns:
        for position, cell in enumerate(cells):
            if re.fullmatch(pattern, cell):
                return position
    return None


def _check_cells(cells: list[str], header: Header) -> None:
    if any(cell.strip() for cell in cells[len(header.cells) :]):
        raise csv.Error(f"more cells than the header has; put quotes around a cell with '{header.separator}'")
    if header.separator in "\t|" and any("\n" in cell and header.separator in cell for cell in cells):
        raise csv.Error("a quotation mark is not closed")

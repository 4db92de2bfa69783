"""Kaldi tables: a key, white space and a value on each line."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown, write_lines


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        # Joining files that each have a BOM leaves one at the start of later lines.
        if line := line.lstrip("\ufeff").strip():
            yield number, line


def unique_keys(path: Path, rows: Iterable[tuple[int, str, str]]) -> dict[str, str]:
    """A table from (line number, key, value) rows of `path`."""
    table: dict[str, str] = {}
    for number, key, value in rows:
        if key in table:
            raise UserError(f"{shown(path)}:{number}: the id {key} appears twice; each line needs an id of its own")
        table[key] = value
    return table


def read_table(path: Path) -> dict[str, str]:
    """A line with only a key has the empty value."""
    rows = []
    for number, line in numbered_lines(path):
        key, *rest = line.split(maxsplit=1)
        rows.append((number, key, rest[0] if rest else ""))
    return unique_keys(path, rows)


def write_table(path: Path, table: Mapping[str, object]) -> None:
    write_lines(path, (f"{key} {table[key]}".rstrip() for key in sorted(table)))

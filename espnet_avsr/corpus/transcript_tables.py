"""Transcripts that are kept in a CSV or TSV file, with a column for the file and one for the text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from espnet_avsr.corpus.entry import Entry, loose_name
from espnet_avsr.corpus.sets import is_held_out, set_name
from espnet_avsr.corpus.speakers import SPEAKER_TITLES, SPEAKERS_FILE
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.spreadsheet import SEPARATORS, Header, Row, Spreadsheet, split_line
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES

TABLE_SUFFIXES = (".csv", ".tsv")

_TITLES = {
    "file": (
        "file(name|path)?|path|(имя|название)?файла?|файлаты|путь",
        "(audio|video|wav|sound|clip|media|recording)(file)?(name|path|id)?|аудио(файл)?|видео(файл)?|бейне|жазба",
        "utt(erance)?(id)?|id|name",
    ),
    "text": (
        "text|transcript(ion)?|sentence|текст|транскрип(т|ция)|расшифровка|мәтіні?|сөйлем",
        r"(text|transcript|sentence|текст)\w*(?<!id)(?<!file)(?<!path)|\w+(text|transcript(ion)?)",
    ),
    "speaker": SPEAKER_TITLES,
    "set": ("set|split|subset|partition|выборка",),
}


def with_table_transcripts(root: Path, entries: list[Entry], tables: Sequence[Path]) -> list[Entry]:
    """Gives each clip that has no `.txt` the text of its row. A row with no clip becomes an entry with a problem."""
    tables = [table for table in tables if table.name.lower() != SPEAKERS_FILE]
    if not tables:
        return entries
    clips = _ClipIndex(root, entries)
    rows_of: dict[str, list[Row]] = defaultdict(list)  # by the clip's first file
    unmatched = []
    table_problem = None
    spellings: dict[str, str] = {}
    for table in tables:
        try:
            rows = _read_rows(table, clips)
        except UserError as error:
            table_problem = error
            continue
        for row in rows:
            found = clips.named_by(row)
            if speaker := row.cells.get("speaker"):
                # "Aigul" and "aigul." are one person, who must not be in both train and test.
                typed = unicodedata.normalize("NFKC", speaker).casefold().rstrip(".")
                row.cells["speaker"] = spellings.setdefault(typed, speaker)
            if len(found) == 1:
                rows_of[found[0].files[0]].append(row)
            else:
                unmatched.append(_unmatched(row, found))
    needs_tables = any(entry.media and not entry.transcripts for entry in entries)
    several_folders = len({entry.speaker_name for entry in entries if entry.media}) > 1
    completed = []
    for entry in entries:
        if own_rows := rows_of.get(entry.files[0]):
            entry = _with_rows(entry, own_rows, several_folders)
        elif table_problem and entry.media and not entry.transcripts:
            message = f"{entry.location} has no transcript: expected {Path(entry.media[0]).stem}.txt, or a table's row"
            entry = replace(entry, problem=UserError(f"{message}, but {table_problem}", "unpaired"))
        completed.append(entry)
    return completed + unmatched if needs_tables else completed


class _ClipIndex:
    """Finds the clip that a row names: by any end of its path, with or without the extension, in any letter case."""

    def __init__(self, root: Path, entries: Sequence[Entry]) -> None:
        self._root = root
        self._folders: set[str] = set()
        self._clips: dict[tuple[str | None, str], list[Entry]] = defaultdict(list)  # by (a folder or None, stem)
        for entry in entries:
            if entry.media:
                *folders, stem = map(loose_name, self._parts(entry))
                self._folders.update(folders)
                for folder in {None, *folders}:
                    self._clips[folder, stem].append(entry)

    def has(self, file: str) -> bool:
        return (None, loose_name(_path_parts(file)[-1])) in self._clips

    def named_by(self, row: Row) -> list[Entry]:
        *row_folders, stem = _path_parts(row.cells["file"])
        table_folders = row.lines.file.parent.relative_to(self._root).parts
        # Folders that the corpus does not have, as in a path of another computer, tell nothing.
        hints = [*(row_folders or table_folders), row.cells.get("speaker", "")]
        required = [name for name in map(loose_name, hints) if name in self._folders]
        found = self._clips.get((required[-1] if required else None, loose_name(stem)), [])
        found = [entry for entry in found if set(required) <= set(map(loose_name, self._parts(entry)[:-1]))]
        # Of several, take the one that is spelled exactly so, in the row's set, or beside the table.
        for exact in (stem, *row_folders, row.cells.get("speaker"), row.cells.get("set"), *table_folders):
            found = [entry for entry in found if exact in self._parts(entry)] or found
        return [entry for entry in found if entry.subset == set_name(row.lines.file.stem)] or found

    def _parts(self, entry: Entry) -> list[str]:
        path = entry.media[0].removeprefix(f"{self._root}/")
        return unicodedata.normalize("NFC", path.rpartition(".")[0]).split("/")


def _path_parts(file: str) -> list[str]:
    """The folders and the stem of a path that was typed on any system."""
    stem, dot, suffix = file.rpartition(".")
    if dot and f".{suffix.lower()}" in (*VIDEO_SUFFIXES, *SOUND_SUFFIXES, ".txt"):
        file = stem
    return re.split(r"[/\\]+", unicodedata.normalize("NFC", file))


def _read_rows(table: Path, clips: _ClipIndex) -> list[Row]:
    sheet = Spreadsheet(table)
    header = sheet.find_header(_TITLES, lambda columns: "file" in columns and "text" in columns)
    header = header or _assumed_header(sheet, clips)
    if header is None:
        raise UserError(f"{shown(table)} has no header row with a file and a text column", "unpaired")
    return sheet.rows(header)


def _assumed_header(sheet: Spreadsheet, clips: _ClipIndex) -> Header | None:
    """A table needs no header if its first row is a clip's name and some words."""
    first_line = next((line for line in sheet.lines if re.search(r"\w", line)), "")
    for separator in reversed(SEPARATORS):  # the comma last, since sentences have commas
        cells = split_line(first_line, separator)
        if len(cells) == 2 and clips.has(cells[0].strip()) and re.search(r"[^\W\d_]", cells[1]):
            return Header(0, separator, {"file": 0, "text": 1}, cells)
    return None


def _unmatched(row: Row, found: Sequence[Entry]) -> Entry:
    if found:
        message = f"could be {found[0].location} or {found[1].location}: put its folder before the name"
    else:
        message = "is not in the corpus: add the file, or remove the row"
    problem = UserError(f"{row.lines}: '{row.cells['file']}' {message}", "unpaired")
    name = f"{row.lines.file.stem}-line{row.lines.indices.start + 1}"
    speaker = row.cells.get("speaker") or row.lines.file.parent.name
    return Entry(speaker, name, rows=(row.lines,), problem=problem)


def _with_rows(entry: Entry, rows: Sequence[Row], several_folders: bool) -> Entry:
    entry = replace(entry, rows=tuple(row.lines for row in rows))
    if entry.transcripts:
        return entry
    first = rows[0]
    if other := next((row for row in rows if row.cells["text"] != first.cells["text"]), None):
        message = f"{first.lines} and {other.lines} give {entry.location} different texts: keep one row"
        return replace(entry, problem=UserError(message, "duplicate"))
    subsets = [entry.subset, *(set_name(row.cells.get("set") or row.lines.file.stem) for row in rows)]
    subset = next(filter(is_held_out, subsets), None) or next(filter(None, subsets), None)
    entry = replace(entry, text=first.cells["text"], subset=subset)
    speaker = first.cells.get("speaker")
    if speaker and loose_name(speaker) != loose_name(entry.speaker_name):
        name = f"{entry.speaker_name}-{entry.name}" if several_folders else entry.name
        return replace(entry, speaker_name=speaker, name=name)
    return entry

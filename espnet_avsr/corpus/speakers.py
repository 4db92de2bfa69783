"""`speakers.csv`: each speaker's gender, age and topic, as a spreadsheet saves them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from espnet_avsr.corpus.layouts import as_id
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, read_text, shown

# The paper's Table 2, and the youngest age in each band.
AGE_BANDS = {"under 10": 0, "10–19": 10, "20–35": 20, "36–50": 36, "50+": 51}
UNKNOWN = "unknown"

_COLUMNS = {
    "speaker": ("speaker", "speakerid", "spk", "id", "спикер", "диктор", "сөйлеуші"),
    "gender": ("gender", "sex", "пол", "жынысы", "жыныс"),
    "age": ("age", "agerange", "возраст", "жасы", "жас"),
    "topic": ("topic", "тема", "тақырып", "тақырыбы"),
}
_GENDERS = dict.fromkeys(["m", "male", "man", "м", "муж", "мужской", "ер", "еркек"], "male")
_GENDERS |= dict.fromkeys(["f", "female", "woman", "ж", "жен", "женский", "әйел"], "female")
_BLANK = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "null", "none", "nan", UNKNOWN}


@dataclass(frozen=True)
class Speaker:
    gender: str = UNKNOWN
    age: str = UNKNOWN  # one of AGE_BANDS
    topic: str = UNKNOWN


def speakers_file(root: Path) -> Path | None:
    return next((file for file in sorted(root.iterdir()) if file.name.lower() == "speakers.csv"), None)


def read_speakers(file: Path) -> dict[str, Speaker]:
    """By `speaker_key`."""
    speakers: dict[str, Speaker] = {}
    for lines, cells in _rows(file):
        where, key = f"{shown(file)}:{lines.stop}", speaker_key(cells.pop("speaker"))
        known = {name: value for name, value in cells.items() if value.lower() not in _BLANK}
        gender = known.get("gender", UNKNOWN).lower().rstrip(".")
        speaker = Speaker(_GENDERS.get(gender, gender), _band(known.get("age"), where), known.get("topic", UNKNOWN))
        if not key:
            raise UserError(f"{where}: the row names no speaker")
        if speakers.setdefault(key, speaker) != speaker:
            raise UserError(f"{where}: speaker {key} is listed again with other details; keep one row")
    return speakers


def speaker_key(name: str) -> str:
    """What a folder's name and a cell have in common: a spreadsheet turns 007 into 7, and case is easily mistyped."""
    return re.sub(r"^0*(\d+?)(?:[._]0+)?$", r"\1", as_id(name)).casefold()


def without_speaker(file: Path, speaker: str) -> str | None:
    """The file's text with that speaker's rows gone and all else as it was; None if there are none."""
    gone = {n for lines, cells in _rows(file) if speaker_key(cells["speaker"]) == speaker_key(speaker) for n in lines}
    lines = io.StringIO(file.read_bytes().decode(), newline="")
    return "".join(line for number, line in enumerate(lines) if number not in gone) if gone else None


def write_speakers(file: Path, speakers: dict[str, Speaker]) -> None:
    with atomic_file(file) as partial, partial.open("w", encoding="utf-8-sig", newline="") as out:
        rows = [[name, *vars(speaker).values()] for name, speaker in sorted(speakers.items())]
        # An apostrophe keeps a spreadsheet from taking a cell for a formula.
        csv.writer(out).writerows([_COLUMNS, *([re.sub("^(?=[=+@-])", "'", cell) for cell in row] for row in rows)])


def _rows(file: Path) -> Iterator[tuple[range, dict[str, str]]]:
    """The line indices and known cells of each row under the header."""
    lines = io.StringIO(read_text(file)).readlines()
    start, delimiter, columns = _header(file, lines)
    header, done = lines[start].rstrip("\n").split(delimiter), start + 1
    reader = csv.reader(lines[done:], delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
    try:
        for row in reader:
            span, done = range(done, start + 1 + reader.line_num), start + 1 + reader.line_num
            if any(cell.strip() for cell in row[len(header) :]):
                raise csv.Error(f"more cells than the header has; put quotes around a cell with '{delimiter}'")
            cells = {name: " ".join("".join(row[place : place + 1]).split()) for name, place in columns.items()}
            if re.search(r"\w", "".join(cells.values())) and row != header:
                yield span, cells
    except csv.Error as error:
        raise UserError(f"{shown(file)}:{start + 1 + reader.line_num}: {error}") from None


def _header(file: Path, lines: list[str]) -> tuple[int, str, dict[str, int]]:
    """The first line with a speaker column and another that we know: its index, delimiter and columns."""
    for (number, line), delimiter in product(enumerate(lines), ",;\t|"):
        header = [re.sub(r"[\W_]", "", cell.lower()) for cell in line.split(delimiter)]
        found = {name: [header.index(x) for x in names if x in header] for name, names in _COLUMNS.items()}
        columns = {name: places[0] for name, places in found.items() if places}
        if "speaker" in columns and len(columns) > 1:
            return number, delimiter, columns
    raise UserError(f"{shown(file)} has no header row: expected speaker, with any of gender, age and topic")


def _band(age: str | None, where: str) -> str:
    if age is None:
        return UNKNOWN
    if (typed := re.sub(r"\s*[-–—]\s*", "–", age.lower())) in AGE_BANDS:
        return typed
    if not re.fullmatch(r"\d+([.,]\d+)?(E\+0[01])?", age) or (years := float(age.replace(",", "."))) > 120:
        raise UserError(f"{where}: '{age}' is not an age: give years, or one of {', '.join(AGE_BANDS)}")
    return [band for band, youngest in AGE_BANDS.items() if years >= youngest][-1]

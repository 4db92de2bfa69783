"""`speakers.csv`: each speaker's gender, age and topic."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path

from espnet_avsr.corpus.entry import loose_name
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, shown
from espnet_avsr.io.spreadsheet import Row, Spreadsheet

SPEAKERS_FILE = "speakers.csv"
SPEAKER_TITLES = ("speaker", "speaker(id|name)|spk(id)?|спикер|диктор|сөйлеуші")
# The bands of the paper's Table 2, with the youngest age in each.
AGE_BANDS = {"under 10": 0, "10–19": 10, "20–35": 20, "36–50": 36, "50+": 51}
UNKNOWN = "unknown"

_TITLES = {
    "speaker": (*SPEAKER_TITLES, "id"),
    "gender": ("gender|sex|пол|жынысы?",),
    "age": ("age|agerange|возраст|жасы?",),
    "topic": ("topic|тема|тақырып|тақырыбы",),
}
_GENDERS = {
    **dict.fromkeys(["m", "male", "man", "м", "муж", "мужской", "ер", "еркек"], "male"),
    **dict.fromkeys(["f", "female", "woman", "ж", "жен", "женский", "әйел"], "female"),
}
_BLANK_CELLS = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "null", "none", "nan", UNKNOWN}
_MAX_AGE_YEARS = 120


@dataclass(frozen=True)
class Speaker:
    gender: str = UNKNOWN
    age: str = UNKNOWN  # one of AGE_BANDS
    topic: str = UNKNOWN


def speakers_file(root: Path) -> Path | None:
    return next((file for file in sorted(root.iterdir()) if file.name.lower() == SPEAKERS_FILE), None)


def read_speakers(file: Path, names: Mapping[str, str]) -> dict[str, Speaker]:
    """The details by speaker id. `names` is as for `speaker_rows`."""
    speakers: dict[str, Speaker] = {}
    for speaker, rows in speaker_rows(file, names).items():
        for row in rows:
            if not speaker:
                raise UserError(f"{row.lines}: the row names no speaker")
            details = _details(row)
            if speakers.setdefault(speaker, details) != details:
                raise UserError(f"{row.lines}: speaker {speaker} is listed again with other details; keep one row")
    return speakers


def speaker_rows(file: Path, names: Mapping[str, str]) -> dict[str, list[Row]]:
    """The rows by speaker id. `names` maps the id of each speaker of the corpus to their name as it is spelled there.

    A row that spells a name or an id exactly is that speaker's. Another spelling, such as 7 for 007, counts only if
    one speaker alone fits it and they have no exact row. A row that fits nobody is listed under its own name.
    """
    sheet = Spreadsheet(file)
    header = sheet.find_header(_TITLES, _has_enough_columns)
    if header is None:
        raise UserError(f"{shown(file)} has no header row: expected speaker, with any of gender, age and topic")
    rows = sheet.rows(header)
    cells = [unicodedata.normalize("NFC", row.cells["speaker"]) for row in rows]
    exact = {speaker: speaker for speaker in names} | {name: speaker for speaker, name in names.items()}
    with_exact_row = {exact[cell] for cell in cells if cell in exact}
    loose = defaultdict(list)
    for speaker, name in names.items():
        if speaker not in with_exact_row:
            loose[loose_name(name)].append(speaker)
    by_speaker = defaultdict(list)
    for cell, row in zip(cells, rows, strict=True):
        fitting = [exact[cell]] if cell in exact else loose[loose_name(cell)]
        by_speaker[fitting[0] if len(fitting) == 1 else cell].append(row)
    return dict(by_speaker)


def write_speakers(file: Path, speakers: dict[str, Speaker]) -> None:
    with atomic_file(file) as partial, partial.open("w", encoding="utf-8-sig", newline="") as out:
        csv.writer(out).writerows([_TITLES, *([name, *astuple(speakers[name])] for name in sorted(speakers))])


def _has_enough_columns(columns: Collection[str]) -> bool:
    return "speaker" in columns and len(columns) > 1


def _details(row: Row) -> Speaker:
    cells = {name: value for name, value in row.cells.items() if value.lower() not in _BLANK_CELLS}
    gender = cells.get("gender", UNKNOWN).lower().rstrip(".")
    age = _age_band(cells["age"], row) if "age" in cells else UNKNOWN
    return Speaker(_GENDERS.get(gender, gender), age, cells.get("topic", UNKNOWN))


def _age_band(age: str, row: Row) -> str:
    if (typed_band := re.sub(r"\s*[-–—]\s*", "–", age.lower())) in AGE_BANDS:
        return typed_band
    if not re.fullmatch(r"\d+([.,]\d+)?(E\+0[01])?", age) or (years := float(age.replace(",", "."))) > _MAX_AGE_YEARS:
        raise UserError(f"{row.lines}: '{age}' is not an age: give years, or one of {', '.join(AGE_BANDS)}")
    return [band for band, youngest in AGE_BANDS.items() if years >= youngest][-1]

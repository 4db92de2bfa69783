"""FLEURS: for each language, `<set>.tsv`, and `audio/<set>/<file>` or `audio/<set>.tar.gz`."""

from itertools import product
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.sets import SETS
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.spreadsheet import Lines
from espnet_avsr.io.tables import numbered_lines

_LANGUAGES = {"kk_kz": "kk", "ru_ru": "ru"}
_FILE_COLUMN = 1
_RAW_TEXT_COLUMN = 2
_GENDER_COLUMN = 6
_MIN_COLUMNS = 4


def fleurs_folders(root: Path) -> list[Path]:
    """One language's folder, or the Kazakh and Russian ones in `root`."""
    places = [root, *(top / name for top in (root, root / "data") for name in _LANGUAGES)]
    return [place for place in places if (place / "audio").is_dir() and _is_fleurs_table(place / "train.tsv")]


def fleurs(root: Path) -> list[Entry]:
    """FLEURS names no speakers, so each language, set and gender counts as one."""
    entries = []
    for folder, subset in product(fleurs_folders(root), SETS):
        table = folder / f"{subset}.tsv"
        archive = folder / "audio" / f"{subset}.tar.gz"
        is_packed = archive.is_file()
        for number, line in numbered_lines(table):
            row = Lines.single(table, number - 1)
            if len(cells := line.split("\t")) < _MIN_COLUMNS:
                raise UserError(f"{row}: expected an id, a file and two transcriptions, with tabs")
            gender = [cells[_GENDER_COLUMN].lower()] if len(cells) > _GENDER_COLUMN else []
            sound = folder / "audio" / subset / Path(cells[_FILE_COLUMN]).name
            entry = Entry(
                "_".join([folder.name, subset, *gender]),
                sound.stem,
                subset,
                sounds=(str(sound),),
                text=cells[_RAW_TEXT_COLUMN],
                rows=(row,),
                lang=_LANGUAGES.get(folder.name),
                archive=archive if is_packed else None,
            )
            entries.append(entry)
    return entries


def _is_fleurs_table(table: Path) -> bool:
    """Its rows start with the sentence's number; other corpora's tables of this name do not."""
    if not table.is_file():
        return False
    with table.open(encoding="utf-8-sig", errors="replace") as lines:
        cells = next((line for line in lines if line.strip()), "").split("\t")
    return cells[0].isdigit() and len(cells) >= _MIN_COLUMNS

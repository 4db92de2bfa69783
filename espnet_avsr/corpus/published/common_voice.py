"""Mozilla's Common Voice: for each language, `clips/<file>.mp3` and tables with a header and no quoting."""

from dataclasses import replace
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.sets import SETS, UNLISTED
from espnet_avsr.corpus.walk import folder_and_subfolders
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.spreadsheet import Lines
from espnet_avsr.io.tables import numbered_lines

_COLUMNS = ("client_id", "path", "sentence")
_OTHER_TABLES = ("validated", "invalidated", "other")


def common_voice_folders(root: Path) -> list[Path]:
    """The folder of each language that is there, as `cv-corpus-<version>/<lang>` or one of its ends."""
    tops = [root, *root.glob("cv-corpus*/")]
    places = dict.fromkeys(place for top in tops for place in folder_and_subfolders(top))
    return [place for place in places if (place / "clips").is_dir() and _first_row(place)]


def common_voice_language(folder: Path) -> str | None:
    return _first_row(folder).get("locale", "").partition("-")[0] or None


def common_voice(folder: Path) -> list[Entry]:
    """The sets are the official train, dev and test. A download that has none of them is split from `validated`."""
    has_sets = any((folder / f"{name}.tsv").is_file() for name in SETS)
    entries: dict[str, Entry] = {}
    for name in ("test", "dev", "train", *_OTHER_TABLES):
        if not (table := folder / f"{name}.tsv").is_file():
            continue
        subset: str | None = name if name in SETS else UNLISTED
        if name == "validated" and not has_sets:
            subset = None
        lines = numbered_lines(table)
        titles = next(lines, (0, ""))[1].split("\t")
        for number, line in lines:
            row = Lines.single(table, number - 1)
            cells = dict(zip(titles, line.split("\t"), strict=False))
            if not (cells.get("client_id") and cells.get("path")):
                raise UserError(f"{row}: expected the columns {', '.join(_COLUMNS)}, with tabs")
            sound = folder / "clips" / Path(cells["path"]).name
            if not sound.suffix:  # the first versions leave it out
                sound = sound.with_suffix(".mp3")
            if earlier := entries.get(sound.name):
                entries[sound.name] = replace(earlier, rows=(*earlier.rows, row))
                continue
            text = cells.get("sentence", "")
            entries[sound.name] = Entry(
                cells["client_id"], sound.stem, subset, sounds=(str(sound),), text=text, rows=(row,)
            )
    return list(entries.values())


def _first_row(folder: Path) -> dict[str, str]:
    """Empty if the folder has no table of Common Voice."""
    for name in (*SETS, "validated"):
        if (table := folder / f"{name}.tsv").is_file():
            with table.open(encoding="utf-8-sig", errors="replace") as lines:
                titles, cells = (lines.readline().rstrip("\n").split("\t") for _ in range(2))
            if set(_COLUMNS) <= set(titles) and len(cells) > 1:
                return dict(zip(titles, cells, strict=False))
    return {}

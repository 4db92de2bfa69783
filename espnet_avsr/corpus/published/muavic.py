"""MuAViC, as its `get_data.py` leaves a language: manifests in AV-HuBERT's format, sound files, and mouth crops.

A manifest `<set>.tsv` has a root folder on its first line. Each later line has an id, a video, a sound file and their
lengths. `<set>.<lang>`, or AV-HuBERT's `<set>.wrd`, has the transcripts in the same order. A talk counts as a speaker.
"""

from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.walk import folder_and_subfolders
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.io.spreadsheet import Lines
from espnet_avsr.io.tables import numbered_lines

_SET_NAMES = {"train": "train", "valid": "dev", "test": "test"}
_COLUMNS = 5
_LANGUAGES = ("ar", "de", "el", "en", "es", "fr", "it", "pt", "ru")


def muavic_folders(root: Path) -> list[Path]:
    """The folder of each language that is there."""
    places = folder_and_subfolders(root / "muavic" if (root / "muavic").is_dir() else root)
    folders = [place for place in places if any(_manifest(place, name) for name in _SET_NAMES)]
    return folders[:1] if folders[:1] == places[:1] else folders  # a language's subfolders hold translations


def muavic_language(folder: Path) -> str | None:
    manifests = filter(None, (_manifest(folder, name) for name in _SET_NAMES))
    found = [lang for manifest in manifests for lang in _LANGUAGES if manifest.with_suffix(f".{lang}").is_file()]
    if folder.name in found:
        return folder.name
    # Some versions keep the English translation beside the transcripts.
    return min(found, key=lambda lang: lang == "en", default=None)


def muavic(folder: Path) -> list[Entry]:
    lang = muavic_language(folder)
    entries = []
    for name, subset in _SET_NAMES.items():
        if (manifest := _manifest(folder, name)) is None:
            continue
        (_, listed_root), *rows = numbered_lines(manifest)
        transcripts = manifest.with_suffix(f".{lang or 'wrd'}")
        texts = read_text(transcripts).removesuffix("\n").split("\n")
        if len(texts) < len(rows) or any(map(str.strip, texts[len(rows) :])):
            counts = f"{len(texts)} lines, and {manifest.name} lists {len(rows)} clips"
            raise UserError(f"{shown(transcripts)} has {counts}: they must agree line by line")
        for index, (number, line) in enumerate(rows):
            row = Lines.single(manifest, number - 1)
            if len(cells := line.split("\t")) != _COLUMNS:
                raise UserError(f"{row}: expected an id, a video, a sound file and two lengths, with tabs")
            video, sound = (_located(folder, Path(listed_root, cell)) for cell in cells[1:3])
            entry = Entry(
                sound.parent.name,
                sound.stem,
                subset,
                videos=(str(video),) if video.exists() else (),  # many talks can no longer be downloaded
                sounds=(str(sound),),
                text=texts[index],
                rows=(row, Lines.single(transcripts, index)),
            )
            entries.append(entry)
    return entries


def _manifest(folder: Path, name: str) -> Path | None:
    for file in (folder / f"{name}.tsv", folder / f"{name}_avsr.tsv"):
        if file.is_file():
            with file.open(encoding="utf-8-sig", errors="replace") as lines:
                if "\t" not in lines.readline() and lines.readline().count("\t") == _COLUMNS - 1:
                    return file
    return None


def _located(folder: Path, listed: Path) -> Path:
    """The manifest has the paths of the computer that made it. They end in `{audio,video}/<set>/<talk>/<file>`."""
    here = folder.joinpath(*listed.parts[-4:])
    return here if here.exists() else folder / listed

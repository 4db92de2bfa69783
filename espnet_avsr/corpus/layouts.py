"""Finding a corpus's layout and its entries. No media file is opened, so listing quickly tells if a corpus changed."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from espnet_avsr.corpus.entry import Entry, as_id
from espnet_avsr.corpus.folders import speaker_folders
from espnet_avsr.corpus.published.common_voice import common_voice, common_voice_folders, common_voice_language
from espnet_avsr.corpus.published.fleurs import fleurs, fleurs_folders
from espnet_avsr.corpus.published.grid import grid
from espnet_avsr.corpus.published.ksc2 import TOP_FOLDER, ksc2
from espnet_avsr.corpus.published.lrs import lrs2, lrs3, lrs_folder, lrs_language
from espnet_avsr.corpus.published.muavic import muavic, muavic_folders, muavic_language
from espnet_avsr.corpus.sets import SETS
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.text import LANGUAGES

LAYOUTS: dict[str, Callable[[Path], list[Entry]]] = {
    "speakers": speaker_folders,
    "grid": grid,
    "fleurs": fleurs,
    "ksc2": ksc2,
    "lrs2": lrs2,
    "lrs3": lrs3,
    "muavic": lambda root: muavic(_only_language(root, muavic_folders(root), "MuAViC")),
    "common_voice": lambda root: common_voice(_only_language(root, common_voice_folders(root), "Common Voice")),
}


def list_corpus(root: Path, layout: str | None = None) -> tuple[str, list[Entry]]:
    """The layout, which is found from the files if it is not given, and the entries."""
    if not root.is_dir():
        raise UserError(f"the corpus {shown(root)} is not a folder")
    layout = layout or _published_layout(root)
    entries = LAYOUTS[layout or "speakers"](root)
    if layout is None and not any(entry.media and (entry.transcripts or entry.text) for entry in entries):
        as_grid = grid(root)
        if any(entry.transcripts for entry in as_grid) or (as_grid and all(entry.text for entry in as_grid)):
            return "grid", as_grid
    return layout or "speakers", _with_distinct_names(_with_distinct_speakers(entries))


def corpus_language(root: Path, layout: str | None = None) -> str | None:
    """The language of a published corpus that states it. The rest, and FLEURS and GRID, leave it to `--lang`."""
    match layout or _published_layout(root):
        case "lrs2" | "lrs3":
            lang = lrs_language(root)
        case "muavic":
            lang = muavic_language(_only_language(root, muavic_folders(root), "MuAViC")) or "en"
        case "common_voice":
            lang = common_voice_language(_only_language(root, common_voice_folders(root), "Common Voice"))
        case _:
            return None
    if lang and lang not in LANGUAGES:
        fix = f"give --lang {', '.join(LANGUAGES[:-1])} or {LANGUAGES[-1]} to spell them in that language"
        raise UserError(f"{shown(root)} is in the language '{lang}', whose numbers cannot be spelled: {fix}")
    return lang


def require_media(root: Path, entries: list[Entry]) -> None:
    if not any(entry.media for entry in entries):
        raise UserError(f"{shown(root)} holds no video or sound: expected <speaker>/<name>.mp4 and <name>.txt")


def _published_layout(root: Path) -> str | None:
    if fleurs_folders(root):
        return "fleurs"
    if (root / TOP_FOLDER).is_dir():
        return "ksc2"
    if common_voice_folders(root):
        return "common_voice"
    if muavic_folders(root):
        return "muavic"
    if folder := lrs_folder(root):
        return "lrs2" if (folder / "main").is_dir() else "lrs3"
    return None


def _only_language(root: Path, folders: list[Path], corpus: str) -> Path:
    if not folders:
        raise UserError(f"{shown(root)} is not in the layout of {corpus}: give the folder that holds train.tsv")
    if len(folders) > 1:
        raise UserError(f"{shown(root)} holds several languages of {corpus}: give one, such as {shown(folders[0])}")
    return folders[0]


def _with_distinct_speakers(entries: list[Entry]) -> list[Entry]:
    """Of speakers whose names give one id, such as `x y` and `x_y`, only the one who is spelled so keeps it."""
    names_by_id = defaultdict(set)
    for entry in entries:
        names_by_id[entry.speaker].add(entry.speaker_name)
    namesakes = {name for names in names_by_id.values() if len(names) > 1 for name in names if name != as_id(name)}
    return [replace(entry, has_namesake=True) if entry.speaker_name in namesakes else entry for entry in entries]


def _with_distinct_names(entries: list[Entry]) -> list[Entry]:
    """A corpus may number each set's files from 1. Such names get their set's name in front.

    A set such as `test_noisy` never changes the ids of train, dev and test.
    """
    subsets_by_id = defaultdict(set)
    for entry in entries:
        subsets_by_id[entry.id].add(entry.subset)
    usual_subsets = {*SETS, None}
    renamed = []
    for entry in entries:
        rivals = subsets_by_id[entry.id] - {entry.subset}
        if entry.subset in usual_subsets:
            rivals &= usual_subsets
        renamed.append(replace(entry, name=f"{entry.subset}-{entry.name}") if rivals else entry)
    return renamed

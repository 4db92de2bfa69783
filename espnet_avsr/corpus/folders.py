"""The usual layout: `[<set>/]<speaker>/…/<name>.{mp4,wav,txt}`."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.machine_made import MARK_SUFFIX
from espnet_avsr.corpus.sets import is_held_out, is_plain_set_name, set_kind, set_name
from espnet_avsr.corpus.transcript_tables import TABLE_SUFFIXES, with_table_transcripts
from espnet_avsr.corpus.walk import corpus_files, with_suffix
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES

type Folders = tuple[str, ...]

_CLIP_SUFFIXES = {*VIDEO_SUFFIXES, *SOUND_SUFFIXES, ".txt"}
_NOT_TRANSCRIPTS = {"readme", "license", "licence", "credits"}
_DEFAULT_SPEAKER = "speaker"
_MIN_SPEAKERS = 3  # for a split by speaker


def speaker_folders(root: Path) -> list[Entry]:
    """Files that are in no speaker's folder count as one speaker."""
    clips: dict[tuple[Folders, str], list[str]] = defaultdict(list)
    other_files: dict[tuple[Folders, str], list[str]] = defaultdict(list)
    tables = []
    for file in corpus_files(root):
        if file.suffix in _CLIP_SUFFIXES:
            clips[file.folders, file.stem].append(file.path)
        elif file.suffix in TABLE_SUFFIXES:
            tables.append(Path(file.path))
        else:
            other_files[file.folders, file.stem].append(file.path)
    tree = _FolderTree({folders for folders, _ in clips})
    entries = []
    for (folders, stem), paths in clips.items():
        if stem.lower() in _NOT_TRANSCRIPTS and len(with_suffix(paths, ".txt")) == len(paths):
            continue
        subset, (speaker, *inner_folders) = tree.locate(folders)
        others = other_files.get((folders, stem), [])
        entry = Entry(
            speaker,
            "-".join([*inner_folders, stem]),
            subset,
            videos=with_suffix(paths, VIDEO_SUFFIXES),
            sounds=with_suffix(paths, SOUND_SUFFIXES),
            transcripts=with_suffix(paths, ".txt"),
            machine_marks=with_suffix(others, MARK_SUFFIX),
        )
        if not entry.media:  # then a file of any other extension is offered to FFmpeg
            entry = replace(entry, videos=tuple(path for path in others if path not in entry.machine_marks))
        entries.append(entry)
    return with_table_transcripts(root, entries, tables)


class _FolderTree:
    """Tells the folders that are sets from those that are speakers."""

    def __init__(self, clip_folders: Collection[Folders]) -> None:
        self._children: dict[Folders, set[str]] = defaultdict(set)
        for folders in clip_folders:
            for depth, name in enumerate(folders):
                self._children[folders[:depth]].add(name)
        # Unpacking an archive often puts one more folder around the sets.
        wrapper: Folders = ()
        while len(names := self._children.get(wrapper, set())) == 1 and not set_kind(min(names)):
            wrapper = (*wrapper, min(names))
        self._top = wrapper if self._top_sets(wrapper) else ()
        self._sets = {parent: self._inner_sets(names) for parent, names in self._children.items()}
        self._sets[self._top] = self._top_sets(self._top)

    def locate(self, folders: Folders) -> tuple[str | None, Folders]:
        """The set of the clips in `folders`, and their folders from the speaker's down."""
        top = len(self._top)
        subsets = [self._sets[folders[:depth]].get(folders[depth]) for depth in range(top, len(folders))]
        # A held-out folder anywhere on the way wins over train.
        subset = next(filter(is_held_out, subsets), None) or next(filter(None, subsets), None)
        below_set = folders[top + 1 :] if subsets and subsets[0] else folders[top:]
        return subset, below_set or (subset or _DEFAULT_SPEAKER,)

    def _top_sets(self, parent: Folders) -> dict[str, str | None]:
        names = self._children.get(parent, set())
        kinds = {name: set_kind(name) for name in names}
        with_subfolders = {name for name in names if (*parent, name) in self._children}
        has_plain_name = {kinds[name] for name in names if is_plain_set_name(name)}
        if len(names) >= _MIN_SPEAKERS and len(set(kinds.values())) == 1 and not (has_plain_name or with_subfolders):
            return {}  # speakers called test01, test02 and so on
        sets = {name for name in names if kinds[name] == "test"}
        # Val and Dev are people's names too, so they need some other sign of a split.
        has_other_sets = bool(sets) or "train" in kinds.values()
        sets |= {name for name in names if kinds[name] == "dev" and (has_other_sets or name in with_subfolders)}
        if "train" in has_plain_name:
            sets |= {name for name in names if kinds[name] == "train" and is_plain_set_name(name)}
        elif sets:
            sets |= {name for name in names if kinds[name] == "train"}
        return {name: set_name(name) for name in sets}

    @staticmethod
    def _inner_sets(names: set[str]) -> dict[str, str | None]:
        """Further down, as in `<speaker>/{train,test}`, folders are sets only where both kinds are side by side."""
        if any(set_kind(name) == "train" for name in names) and any(map(is_held_out, names)):
            return {name: set_name(name) for name in names}
        return {}

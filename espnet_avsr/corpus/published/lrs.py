"""Oxford's LRS2 and LRS3: `<part>/<talk>/<n>.mp4`, with `<n>.txt` beside each. A talk counts as a speaker.

A text file starts with `Text:  THE WORDS` and `Conf:  4`. In the part `pretrain`, whose clips can last minutes, a table
follows, with the columns WORD, START, END and ASDSCORE.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.sets import UNLISTED
from espnet_avsr.corpus.walk import corpus_files, folder_and_subfolders, with_suffix
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.io.spreadsheet import Lines
from espnet_avsr.io.tables import numbered_lines
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES, Span

_PARTS = ("main", "trainval", "pretrain", "test")
_LRS2_LISTS = {"train.txt": "train", "val.txt": "dev", "test.txt": "test"}
_DEV_SHARE_OF_TALKS = 0.04  # of LRS3's trainval: about 1,300 utterances, near AV-HuBERT's 1,200
_MAX_SEGMENT_SECONDS = 15.0
_MIN_SEGMENT_SECONDS = 2.0
_MAX_MARGIN_SECONDS = 0.5  # of the pause before and after a segment
_TEXT_LINE = re.compile(r"\s*Text:(.*)(?:\s*$|\n\s*(?:Conf|Ref):)")
_SOUND_TAG = re.compile(r"\{[A-Z]{2}\}")  # such as {LG}, for laughter


class _Word(NamedTuple):
    text: str
    start: float
    end: float


def lrs_words(typed: str) -> str | None:
    """The words of a transcript file in LRS's format; None for any other text."""
    found = _TEXT_LINE.match(typed)
    return _SOUND_TAG.sub(" ", found[1]) if found else None


def lrs_folder(root: Path) -> Path | None:
    """The folder that holds the parts. A `train` folder, or a `test` beside speakers, means the usual layout."""
    for folder in folder_and_subfolders(root):
        parts = [part for part in _PARTS if (folder / part).is_dir()]
        if (folder / "train").exists() or (parts == ["test"] and len(folder_and_subfolders(folder)) > 2):
            continue
        if _sample_words(folder) is not None:
            return folder
    return None


def lrs_language(root: Path) -> str | None:
    """English, unless this is someone's own corpus in another alphabet."""
    folder = lrs_folder(root)
    return "en" if folder and (_sample_words(folder) or "").isascii() else None


def lrs3(root: Path) -> list[Entry]:
    """LRS3 has no dev set, so a few talks of trainval become it. Their pretrain clips overlap them, and go unused."""
    folder = _required_folder(root, "{pretrain,trainval,test}")
    pretrain = _clips(folder, "pretrain")
    trainval = _clips(folder, "trainval")
    test = _clips(folder, "test")
    in_pretrain = {entry.speaker for entry in pretrain}
    talks = sorted({entry.speaker for entry in trainval}, key=lambda talk: (talk in in_pretrain, digest(talk)))
    dev_talks = set(talks[: math.ceil(_DEV_SHARE_OF_TALKS * len(talks))])
    if dev_talks == in_pretrain.union(talks):  # none would be left for training
        dev_talks = set()
    entries = [replace(entry, subset="test") for entry in test]
    entries += [replace(entry, subset="dev" if entry.speaker in dev_talks else "train") for entry in trainval]
    for entry in pretrain:
        entries += _segments(replace(entry, subset=UNLISTED if entry.speaker in dev_talks else "train"))
    return entries


def lrs2(root: Path) -> list[Entry]:
    """The lists `train.txt`, `val.txt` and `test.txt` divide the part `main`. All of `pretrain` is for training."""
    folder = _required_folder(root, "{main,pretrain}")
    lists = next((place for place in (folder, folder.parent) if (place / "test.txt").is_file()), None)
    if lists is None:
        raise UserError(f"LRS2 needs its lists of the sets: put train.txt, val.txt and test.txt in {shown(folder)}")
    clips = {f"{entry.speaker_name}/{Path(entry.files[0]).stem}": entry for entry in _clips(folder, "main")}
    listed = {}
    for file, subset in _LRS2_LISTS.items():
        for number, line in numbered_lines(lists / file):
            key = line.split()[0]  # test.txt has a second column, for the view
            talk, _, stem = key.partition("/")
            missing = Entry(talk, f"main-{stem}", videos=(f"{folder}/main/{key}.mp4",), text="missing")
            listed[key] = replace(
                clips.get(key, missing), subset=subset, rows=(Lines.single(lists / file, number - 1),)
            )
    entries = [*listed.values(), *(replace(clips[key], subset=UNLISTED) for key in clips if key not in listed)]
    for entry in _clips(folder, "pretrain"):
        entries += _segments(replace(entry, subset="train"))
    return entries


def _sample_words(folder: Path) -> str | None:
    samples = (file for part in _PARTS for file in (folder / part).glob("*/[!.]*.txt"))
    sample = next(samples, None)
    return lrs_words(sample.read_text("utf-8-sig", errors="replace")) if sample else None


def _required_folder(root: Path, parts: str) -> Path:
    if (folder := lrs_folder(root)) is None:
        raise UserError(f"{shown(root)} is not in LRS's layout: expected {parts}/<talk>/<n>.mp4 and <n>.txt")
    return folder


def _clips(folder: Path, part: str) -> list[Entry]:
    groups = defaultdict(list)
    for file in corpus_files(folder / part) if (folder / part).is_dir() else ():
        if file.folders and file.suffix in (*VIDEO_SUFFIXES, *SOUND_SUFFIXES, ".txt"):
            groups[file.folders[0], file.stem].append(file.path)
    return [
        Entry(
            talk,
            f"{part}-{stem}",
            videos=with_suffix(paths, VIDEO_SUFFIXES),
            sounds=with_suffix(paths, SOUND_SUFFIXES),
            transcripts=with_suffix(paths, ".txt"),
        )
        for (talk, stem), paths in groups.items()
    ]


def _segments(entry: Entry) -> list[Entry]:
    """A long pretrain clip, cut at its longest pauses into utterances that a model can train on."""
    try:
        words = _timed_words(Path(entry.transcripts[0])) if entry.transcripts else []
    except UserError as error:
        return [replace(entry, problem=error)]
    if not words or words[-1].end <= _MAX_SEGMENT_SECONDS:
        return [entry]
    groups = list(_cut_at_pauses(words))
    segments = []
    for number, group in enumerate(groups):
        start = max(0.0, group[0].start - _MAX_MARGIN_SECONDS)
        end = group[-1].end + _MAX_MARGIN_SECONDS
        if number > 0:
            start = max(start, (groups[number - 1][-1].end + group[0].start) / 2)
        if number + 1 < len(groups):
            end = min(end, (group[-1].end + groups[number + 1][0].start) / 2)
        text = _SOUND_TAG.sub(" ", " ".join(word.text for word in group))
        span = Span(round(start, 3), round(end, 3))
        segments.append(replace(entry, name=f"{entry.name}-{number:02}", text=text, span=span))
    return segments


def _timed_words(transcript: Path) -> list[_Word]:
    _, *tables = re.split(r"(?m)^WORD\s+START\s+END.*$", read_text(transcript))
    words = []
    for line in filter(str.strip, "".join(tables).splitlines()):
        try:
            text, start, end, *_ = line.split()
            words.append(_Word(text, float(start), float(end)))
        except ValueError:
            raise UserError(f"{shown(transcript)} has '{line}'; expected a word, its start and its end") from None
    return words


def _cut_at_pauses(words: list[_Word]) -> Iterator[list[_Word]]:
    first = 0
    while first < len(words):
        start = words[first].start
        stop = first + 1
        while stop < len(words) and words[stop].end - start <= _MAX_SEGMENT_SECONDS:
            stop += 1
        if stop < len(words):
            cuts = [
                cut
                for cut in range(first + 1, stop + 1)
                if min(words[cut - 1].end - start, words[-1].end - words[cut].start) >= _MIN_SEGMENT_SECONDS
            ]
            # The longest pause, and of equal ones the latest.
            stop = max(cuts, key=lambda cut: (round(words[cut].start - words[cut - 1].end, 2), cut), default=stop)
        yield words[first:stop]
        first = stop

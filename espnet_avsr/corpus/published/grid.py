"""GRID: `…/s<n>/…/<name>.mpg`, with `<name>.align` anywhere under a folder of the same speaker."""

import re
from collections import defaultdict
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.walk import corpus_files, with_suffix
from espnet_avsr.media.source import VIDEO_SUFFIXES

_PAUSES = {"sil", "sp"}
_DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# The word for each character of a name: command, colour, preposition, letter, digit and adverb.
_WORDS = [
    {"b": "bin", "l": "lay", "p": "place", "s": "set"},
    {"b": "blue", "g": "green", "r": "red", "w": "white"},
    {"a": "at", "b": "by", "i": "in", "w": "with"},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", _DIGITS, strict=True)),
    {"a": "again", "n": "now", "p": "please", "s": "soon"},
]


def grid(root: Path) -> list[Entry]:
    """The sound is the video's own: GRID's separate WAV files are trimmed, and so out of step with the picture.

    The copy on Zenodo has many speakers' alignments under other speakers' numbers. So a video with no alignment takes
    its words from its name, and an alignment with no video is reported only if that speaker's others have videos.
    """
    groups = defaultdict(list)
    for file in corpus_files(root):
        if file.suffix in (*VIDEO_SUFFIXES, ".align"):
            speakers = [found[0] for name in (root.name, *file.folders) if (found := re.match(r"s\d+", name.lower()))]
            groups[speakers[-1] if speakers else "speaker", file.stem].append(file.path)
    entries = []
    for (speaker, name), paths in groups.items():
        alignments = with_suffix(paths, ".align")
        text = None if alignments else sentence_of(name)
        entries.append(Entry(speaker, name, None, with_suffix(paths, VIDEO_SUFFIXES), (), alignments, text=text))
    misfiled = {entry.speaker for entry in entries if entry.text}
    well_filed = {entry.speaker for entry in entries if entry.videos} - misfiled
    return [entry for entry in entries if entry.videos or entry.speaker in well_filed]


def sentence_of(name: str) -> str | None:
    """The sentence that a clip's name spells, such as `bbaf2n`: bin blue at f two now."""
    code = name.lower().rpartition("_")[2]
    if len(code) != len(_WORDS) or any(character not in words for character, words in zip(code, _WORDS, strict=True)):
        return None
    return " ".join(words[character] for character, words in zip(code, _WORDS, strict=True))


def aligned_words(alignment: str) -> str:
    """The words of an `.align` file, whose lines are a start, an end and a word."""
    words = [line.split()[-1] for line in alignment.splitlines() if line.strip()]
    return " ".join(word for word in words if word not in _PAUSES)

"""Where stored clips are: `<hash of speaker>/<hash of utterance>_<hash of what it was made from>.<suffix>`.

Every version of a person's clips, at any size or speed, can so be found again and erased.
"""

import re
from pathlib import Path

from espnet_avsr.io.digest import digest

_SPEED_PREFIX = re.compile(r"sp\d\.\d+-")


def original(name: str) -> str:
    """An utterance's or speaker's id without the prefix of speed perturbation."""
    return name[prefix.end() :] if (prefix := _SPEED_PREFIX.match(name)) else name


def speaker_folder(clips: Path, speaker: str) -> Path:
    return clips / digest(original(speaker))[:10]


def clip_file(clips: Path, speaker: str, utterance: str, made_from: object, suffix: str) -> Path:
    return speaker_folder(clips, speaker) / f"{_prefix(utterance)}_{digest(made_from)}{suffix}"


def clip_files(clips: Path, speaker: str, utterance: str) -> list[Path]:
    return list(speaker_folder(clips, speaker).glob(f"*{_prefix(utterance)}_*"))


def sibling(file: str, change: object, suffix: str) -> Path:
    """The place of something that is made from a stored file."""
    name = Path(file).name
    return Path(file).with_name(f"{name.partition('_')[0]}_{digest(name, change)}{suffix}")


def _prefix(utterance: str) -> str:
    return digest(original(utterance))[:10]

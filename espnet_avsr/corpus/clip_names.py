"""Where stored clips are: `<hash of speaker>/<hash of utterance>_<hash of what it was made from>.<suffix>`.

So every version of a person's clips, at any size or speed, can be found again and erased.
"""

import re
from pathlib import Path

from espnet_avsr.io.digest import digest

_SPEED_PREFIX = re.compile(r"sp(\d\.\d+)-")
_ID_HEX_DIGITS = 10


def original(name: str) -> str:
    """An utterance's or speaker's id without the prefix of speed perturbation, such as `sp0.9-`."""
    return name[prefix.end() :] if (prefix := _SPEED_PREFIX.match(name)) else name


def speed_of(name: str) -> float:
    return float(prefix[1]) if (prefix := _SPEED_PREFIX.match(name)) else 1.0


def speaker_folder(clips: Path, speaker: str) -> Path:
    return clips / _hashed_id(speaker)


def clip_file(clips: Path, speaker: str, utterance: str, made_from: object, suffix: str) -> Path:
    return speaker_folder(clips, speaker) / f"{_hashed_id(utterance)}_{digest(made_from)}{suffix}"


def clip_files(clips: Path, speaker: str, utterance: str) -> list[Path]:
    """Every stored version of an utterance."""
    return list(speaker_folder(clips, speaker).glob(f"*{_hashed_id(utterance)}_*"))


def sibling(file: str, change: object, suffix: str) -> Path:
    """The path for something that is made from a stored file. It is erased with the same utterance."""
    name = Path(file).name
    return Path(file).with_name(f"{name.partition('_')[0]}_{digest(name, change)}{suffix}")


def _hashed_id(name: str) -> str:
    return digest(original(name))[:_ID_HEX_DIGITS]

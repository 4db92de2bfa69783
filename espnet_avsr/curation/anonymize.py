"""A copy of a corpus with random numeric ids and nothing that says where it came from."""

import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.corpus.machine_made import mark_machine_made
from espnet_avsr.corpus.sets import SETS, set_kind
from espnet_avsr.corpus.speakers import SPEAKERS_FILE, UNKNOWN, Speaker, write_speakers
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.curation.contents import Contents
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown, write_lines
from espnet_avsr.media.excerpt import write_excerpt
from espnet_avsr.runtime.parallel import parallel_map
from espnet_avsr.text.normalize import normalize

_ADDRESS = re.compile(
    r"(?i)\b(?:https?://|www\.)[^\s\]>]+"  # links
    r"|\b[a-z\d-]{1,63}\.[a-z]{2,3}/[^\s\]>]+"  # links with no scheme
    r"|(?<![\w.+-])[\w.+-]*@\w[\w.-]*"  # e-mail addresses and handles
)
_FILE_TIME = 946_684_800  # 1 January 2000, in seconds since 1970
_EIGHT_DIGITS = range(10**7, 10**8)
_MIN_NAME_LETTERS = 3


@dataclass(frozen=True)
class Anonymized:
    copied: int
    left_out: LeftOut
    named: list[str]  # new ids of the clips in which the speaker's name is spoken


def without_addresses(text: str, lang: str) -> str:
    """A transcript as the copy has it. Addresses come along with a pasted caption."""
    return normalize(_ADDRESS.sub("", text), lang)


def anonymize(contents: Contents, details: Mapping[str, Speaker], out: Path, key_file: Path, jobs: int) -> Anonymized:
    speakers = _random_ids({u.speaker for u in contents.utterances})
    clips = _random_ids({u.id for u in contents.utterances})
    sets = _neutral_set_names(set(contents.sets.values()))
    topics = _random_ids({speaker.topic.casefold() for speaker in details.values()} - {UNKNOWN})
    # In the order of the new ids, so that the order of the files on disk tells nothing either.
    utterances = sorted(contents.utterances, key=lambda u: (speakers[u.speaker], clips[u.id]))
    left_out = dict(contents.left_out)
    copied = {}
    with atomic_folder(out) as folder:
        tasks = [
            (u, folder / sets.get(contents.sets.get(u.id, ""), "") / speakers[u.speaker], clips[u.id])
            for u in utterances
        ]
        for utterance, error in zip(utterances, parallel_map(_copy, tasks, jobs, "copying"), strict=True):
            if error:
                left_out[utterance.id] = error
            else:
                copied[f"{speakers[utterance.speaker]}-{clips[utterance.id]}"] = utterance
        if details:
            rows = {new: _without_free_text(details.get(old, Speaker()), topics) for old, new in speakers.items()}
            write_speakers(folder / SPEAKERS_FILE, rows)
        for path in [*folder.rglob("*"), folder]:
            os.utime(path, (_FILE_TIME, _FILE_TIME))
        key = {
            "speakers": _inverse(speakers),
            "sets": _inverse(sets),
            "topics": _inverse(topics),
            "utterances": {new: {"id": u.id, "file": u.source.picture or u.source.sound} for new, u in copied.items()},
        }
        key_file.touch(0o600, exist_ok=False)
        key_file.write_text(json.dumps(key, ensure_ascii=False, indent=1, sort_keys=True), "utf-8")
    named = [new for new, u in copied.items() if _says_name(u.text, contents.speaker_names[u.speaker])]
    return Anonymized(len(copied), left_out, named)


def check_destinations(root: Path, out: Path, key_file: Path) -> None:
    if out.is_relative_to(root):
        raise UserError(f"--out {shown(out)} is inside the corpus: give a folder outside it")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"--out {shown(out)} is not empty: give a new folder")
    if key_file.is_relative_to(out):
        raise UserError(f"--key {shown(key_file)} would be shared with the copy: put it outside --out")
    if key_file.exists() or not key_file.parent.is_dir():
        raise UserError(f"--key {shown(key_file)} must be a new file in a folder that exists")


def _random_ids(names: set[str]) -> dict[str, str]:
    numbers = secrets.SystemRandom().sample(_EIGHT_DIGITS, len(names))
    return dict(zip(names, map(str, numbers), strict=True))


def _inverse(new_names: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in new_names.items()}


def _neutral_set_names(names: Collection[str]) -> dict[str, str]:
    """A set such as `test_aigul` becomes `test2`. A data dir whose name does not say what it is for stays held out."""
    new_names = {}
    counts: Counter[str] = Counter()
    for name in sorted(names):
        kind = set_kind(name) or "test"
        if name in SETS or kind == "train":
            new_names[name] = kind
        else:
            counts[kind] += 1
            new_names[name] = f"{kind}{counts[kind] + 1}"
    return new_names


def _without_free_text(speaker: Speaker, topics: Mapping[str, str]) -> Speaker:
    """A topic or a gender is whatever someone typed, which may be a name, a school or a village."""
    gender = speaker.gender if speaker.gender in ("male", "female", UNKNOWN) else "other"
    return Speaker(gender, speaker.age, topics.get(speaker.topic.casefold(), UNKNOWN))


def _says_name(text: str, speaker_name: str) -> bool:
    """A Kazakh name takes suffixes, so the start of a word is enough."""
    names = [name for name in normalize(re.sub(r"\d", " ", speaker_name)).split() if len(name) >= _MIN_NAME_LETTERS]
    return any(word.startswith(name) for word in text.split() for name in names)


def _copy(task: tuple[Utterance, Path, str]) -> None:
    utterance, folder, name = task
    write_excerpt(utterance.source, folder, name)
    if utterance.machine_made:
        mark_machine_made(folder / f"{name}.txt", utterance.text)
    write_lines(folder / f"{name}.txt", [utterance.text])

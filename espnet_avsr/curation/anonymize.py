"""A copy of a corpus with random numeric ids and nothing that says where it came from."""

import json
import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from espnet_avsr.corpus.speakers import Speaker, speaker_key, write_speakers
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.curation.contents import Contents
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown, write_lines
from espnet_avsr.media.excerpt import write_excerpt
from espnet_avsr.runtime.parallel import parallel_map
from espnet_avsr.text.normalize import normalize

_ADDRESS = re.compile(
    r"(?i)\b(?:https?://|www\.)[^\s\]>]+"  # links
    r"|\b[a-z\d-]{1,63}\.[a-z]{2,3}/[^\s\]>]+"
    r"|(?<![\w.+-])[\w.+-]*@\w[\w.-]*"  # e-mail addresses and handles
)
_EPOCH = 946_684_800  # every file's date: 1 January 2000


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
    # In the order of the new ids, so that the order of the files on disk tells nothing either.
    utterances = sorted(contents.utterances, key=lambda u: (speakers[u.speaker], clips[u.id]))
    left_out, key, named = dict(contents.left_out), {}, []
    with atomic_folder(out) as folder:
        tasks = [(u, folder / contents.sets.get(u.id, "") / speakers[u.speaker], clips[u.id]) for u in utterances]
        for utterance, error in zip(utterances, parallel_map(_copy, tasks, jobs, "copying"), strict=True):
            if error:
                left_out[utterance.id] = error
                continue
            new = f"{speakers[utterance.speaker]}-{clips[utterance.id]}"
            key[new] = {"id": utterance.id, "file": utterance.source.picture or utterance.source.sound}
            names = [word for word in normalize(re.sub(r"\d", " ", utterance.speaker)).split() if len(word) > 2]
            if any(word.startswith(name) for word in utterance.text.split() for name in names):
                named.append(new)
        if details:
            known = {new: details.get(speaker_key(old), Speaker()) for old, new in speakers.items()}
            write_speakers(
                folder / "speakers.csv", {new: replace(s, topic=_ADDRESS.sub("", s.topic)) for new, s in known.items()}
            )
        for path in [*folder.rglob("*"), folder]:
            os.utime(path, (_EPOCH, _EPOCH))
        key_file.touch(0o600, exist_ok=False)
        mapping = {"speakers": {new: old for old, new in speakers.items()}, "utterances": key}
        key_file.write_text(json.dumps(mapping, ensure_ascii=False, indent=1, sort_keys=True), "utf-8")
    return Anonymized(len(key), left_out, named)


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
    numbers = secrets.SystemRandom().sample(range(10**7, 10**8), len(names))
    return dict(zip(names, map(str, numbers), strict=True))


def _copy(task: tuple[Utterance, Path, str]) -> None:
    utterance, folder, name = task
    write_excerpt(utterance.source, folder, name)
    write_lines(folder / f"{name}.txt", [utterance.text])

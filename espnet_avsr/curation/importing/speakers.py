"""Giving each clip its speaker's folder."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from espnet_avsr.corpus.entry import as_id
from espnet_avsr.curation.importing.clips import Omission, PlannedClip
from espnet_avsr.curation.spoken_text import is_anonymous
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown


def with_speakers(recording: Path, phrases: Sequence[PlannedClip]) -> tuple[list[PlannedClip], list[Omission]]:
    if phrases and not any(phrase.speaker for phrase in phrases):
        raise UserError(f"nothing says who speaks in {shown(recording)}: give --speaker")
    unknown = [Omission.of(phrase, "no label says who speaks") for phrase in phrases if not phrase.speaker]
    return [phrase for phrase in phrases if phrase.speaker], unknown


class SpeakerFolders:
    """A name is one person in every recording. "Speaker 1" or "Host" is not, so its folder is the recording's own."""

    def __init__(self, corpus: Path) -> None:
        folders = sorted(folder.name for folder in corpus.glob("[!.]*") if folder.is_dir())
        self._by_key = {_key(name): name for name in folders}

    def placed(self, recording_name: str, clips: Sequence[PlannedClip]) -> list[PlannedClip]:
        """The clips, with a folder's name in place of each label."""
        return [replace(clip, speaker=self._folder(recording_name, clip.speaker or "")) for clip in clips]

    def _folder(self, recording_name: str, label: str) -> str:
        name = as_id(label).strip("._")[:60]
        if is_anonymous(label):
            name = f"{recording_name}_{name}"
        return self._by_key.setdefault(_key(name), name)


def _key(name: str) -> str:
    """What "Айгүл Серік", "АЙГҮЛ СЕРІК" and the folder "айгүл_серік" have in common."""
    return re.sub(r"_+", "_", as_id(name).strip("._")).casefold()

"""What a corpus remembers of each import, in its hidden folder `.import`, so that the command can be run again.

While a recording is being imported, its record holds the planned clips. Once they are written it holds only hashes
and times, so erasing a speaker leaves none of their words behind.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from espnet_avsr.curation.importing.clips import Omission, PlannedClip
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.media.source import FaceBox

FOLDER = ".import"
_VERSION = 1


@dataclass(frozen=True)
class Record:
    content: str  # a hash of the recording
    file_state: list[int]  # its size and time of change, which spare hashing it again
    made_from: str | None = None  # a hash of the transcript and the options; None if the import must be done again
    clips: list[PlannedClip] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    finished: bool = False

    def as_finished(self) -> "Record":
        clips = [PlannedClip(clip.start, clip.end, "") for clip in self.clips]
        omissions = [replace(omission, text="") for omission in self.omissions]
        return replace(self, clips=clips, omissions=omissions, finished=True)


def record_key(name: str) -> str:
    """A recording's name may be a person's, so it is not stored."""
    return digest(name.casefold())


def read_records(corpus: Path) -> dict[str, Record]:
    """By `record_key`."""
    files = (file for file in (corpus / FOLDER).glob("*.json") if not file.name.startswith("."))
    return {file.stem: _read(file) for file in files}


def write_record(corpus: Path, name: str, record: Record) -> None:
    text = json.dumps({"version": _VERSION, **asdict(record)}, ensure_ascii=False, default=float)
    write_lines(corpus / FOLDER / f"{record_key(name)}.json", [text])


def scratch_folder(corpus: Path, name: str) -> Path:
    """Where a recording's clips are coded. The next run clears what a killed one left."""
    return corpus / FOLDER / record_key(name)


def _clip(faces: list[dict[str, float]] | None = None, **fields: Any) -> PlannedClip:
    return PlannedClip(**fields, faces=None if faces is None else tuple(FaceBox(**box) for box in faces))


def _read(file: Path) -> Record:
    try:
        fields = json.loads(read_text(file))
        if fields.pop("version") > _VERSION:
            raise UserError(f"{shown(file)} was written by a later version: upgrade espnet-avsr")
        fields["clips"] = [_clip(**clip) for clip in fields["clips"]]
        fields["omissions"] = [Omission(**omission) for omission in fields["omissions"]]
        return Record(**fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{shown(file)} is damaged: delete it, and run the command again") from None

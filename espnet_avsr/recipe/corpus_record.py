"""What a work folder remembers about one corpus: its split, its recordings, and who was erased from it.

Each corpus has a record of its own, since the same id means different people in different corpora.
"""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from espnet_avsr.corpus.archives import with_unpacked_paths
from espnet_avsr.corpus.entry import Entry, distinct_id
from espnet_avsr.corpus.layouts import list_corpus
from espnet_avsr.io.digest import digest
from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.recipe.erased import Marks, speaker_mark

DEMO = "data/local/demo"
_RECORDS = ".corpora"
_FACTS = "corpus.json"
_NO_SET = "-"


class Recording(NamedTuple):
    content: str  # a hash that stays the same when the file is renamed, moved or copied
    own_set: str | None  # where the corpus's own folders or tables put it


@dataclass(frozen=True)
class CorpusRecord:
    data: Path  # the work folder's data/
    corpus: str | None  # the corpus's path; None for the demo, and for a user's own data dirs

    @classmethod
    def all_in(cls, data: Path) -> Iterator["CorpusRecord"]:
        for file in sorted(data.glob(f"{_RECORDS}/*/{_FACTS}")):
            yield cls(data, json.loads(read_text(file))["corpus"])

    @property
    def root(self) -> Path:
        return Path(self.corpus) if self.corpus else self.data.parent / DEMO

    @property
    def unpacked(self) -> Path:
        return self.data / "local" / "unpacked"

    @property
    def recordings_file(self) -> Path:
        return self._folder / "recordings"

    @property
    def erased(self) -> Marks:
        """Version 0.2.0 kept one list for the whole work folder. It holds for each corpus that it read."""
        is_older = self.corpus is None or self.split_files() or not (self.data / "splits").exists()
        return Marks(self._folder / "erased", self.data / ".erased" if is_older and not self.facts() else None)

    def split_file(self, by: str) -> Path:
        return self.data / "splits" / f"{self._name}_by_{by}.txt"

    def split_files(self) -> list[Path]:
        return [file for by in ("speaker", "utterance") if (file := self.split_file(by)).exists()]

    def facts(self) -> dict[str, Any]:
        """Empty if stage 1 has not read this corpus, or only that of version 0.2.0 has."""
        return json.loads(read_text(self._folder / _FACTS)) if (self._folder / _FACTS).exists() else {}

    def recordings(self) -> dict[str, Recording]:
        """By utterance id."""
        table = read_table(self.recordings_file) if self.recordings_file.exists() else {}
        rows = {key: value.split() for key, value in table.items()}
        return {key: Recording(content, None if name == _NO_SET else name) for key, (content, name) in rows.items()}

    def list_entries(self, layout: str | None) -> tuple[str, list[Entry]]:
        """As `list_corpus`. A speaker who once had a namesake keeps their longer id after the other has gone."""
        layout, entries = list_corpus(self.root, layout)
        if marks := self._namesakes.read():
            names = {entry.speaker_name for entry in entries}
            names = {name for name in names if speaker_mark(distinct_id(name)) in marks}
            entries = [replace(entry, has_namesake=True) if entry.speaker_name in names else entry for entry in entries]
        return layout, with_unpacked_paths(entries, self.unpacked)

    def remember_namesakes(self, entries: Iterable[Entry]) -> None:
        if marks := {speaker_mark(entry.speaker) for entry in entries if entry.has_namesake}:
            self._namesakes.add(marks)

    def save(self, recordings: Mapping[str, Recording], **facts: object) -> None:
        if self.erased.read():
            self.erased.add([])  # takes over those of version 0.2.0
        write_table(
            self.recordings_file, {key: f"{each.content} {each.own_set or _NO_SET}" for key, each in recordings.items()}
        )
        write_lines(self._folder / _FACTS, [json.dumps({"corpus": self.corpus, **facts})])

    def take_over(self, earlier: "CorpusRecord") -> None:
        """Starts this record from that of the same corpus at another path."""
        for own, theirs in ((self.erased, earlier.erased), (self._namesakes, earlier._namesakes)):
            if marks := theirs.read():
                own.add(marks)
        for by in ("speaker", "utterance"):
            if earlier.split_file(by).exists():
                write_table(self.split_file(by), read_table(earlier.split_file(by)))

    def forget(self) -> None:
        for file in self.split_files():
            file.unlink()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def _name(self) -> str:
        return f"{Path(self.corpus or DEMO).name}_{digest(self.corpus)[:6]}"

    @property
    def _folder(self) -> Path:
        return self.data / _RECORDS / self._name

    @property
    def _namesakes(self) -> Marks:
        return Marks(self._folder / "namesakes")

"""Lists of speakers and utterances, such as those that were erased. They hold hashes, so they name nobody."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.corpus.clip_names import original
from espnet_avsr.io.digest import digest
from espnet_avsr.io.files import read_text, write_lines

TRAINED_ON = ".trained_on"  # in a model's folder: the marks of its speakers and utterances
HEARD_NOISE = ".heard_noise"  # in a model's folder: the digests of the noise recordings that it was trained with


def speaker_mark(speaker: str) -> str:
    return digest("speaker", original(speaker))


def utterance_mark(utterance: str) -> str:
    return digest("utterance", original(utterance))


@dataclass(frozen=True)
class Marks:
    """A set of hashes in a file. Those in `older_file` count too."""

    file: Path
    older_file: Path | None = None

    def read(self) -> set[str]:
        files = [file for file in (self.file, self.older_file) if file and file.exists()]
        return {mark for file in files for mark in read_text(file).split()}

    def add(self, marks: Iterable[str]) -> None:
        write_lines(self.file, sorted({*self.read(), *marks}))


def is_marked(marks: set[str], speaker: str, utterance: str) -> bool:
    return bool(marks) and (speaker_mark(speaker) in marks or utterance_mark(utterance) in marks)

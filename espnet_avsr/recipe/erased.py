"""What has been erased from a work folder, kept as hashes so that the list itself names nobody."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.corpus.clip_names import original
from espnet_avsr.io.digest import digest
from espnet_avsr.io.files import read_text, write_lines

TRAINED_ON = ".trained_on"  # in a model's folder: the marks of its data
HEARD_NOISE = ".heard_noise"  # beside it: the digests of its recordings of noise


def speaker_mark(speaker: str) -> str:
    return digest("speaker", original(speaker))


def utterance_mark(utterance: str) -> str:
    return digest("utterance", original(utterance))


@dataclass(frozen=True)
class Marks:
    file: Path

    def read(self) -> set[str]:
        return set(read_text(self.file).split()) if self.file.exists() else set()

    def add(self, marks: Iterable[str]) -> None:
        write_lines(self.file, sorted({*self.read(), *marks}))


def is_marked(marks: set[str], speaker: str, utterance: str) -> bool:
    return bool(marks) and (speaker_mark(speaker) in marks or utterance_mark(utterance) in marks)

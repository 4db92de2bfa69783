"""The list of what an erasure removes. Making the list changes nothing; `carry_out` does."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from espnet_avsr.io.files import atomic_file


@dataclass(frozen=True)
class Target:
    """Whose data goes."""

    utterances: dict[str, str]  # from the id of each utterance to that of its speaker
    speaker: str | None  # if all of this speaker goes


@dataclass
class Erasure:
    remove: set[Path] = field(default_factory=set)
    rewrite: dict[Path, str] = field(default_factory=dict)  # the new text of each table
    shared: set[str] = field(default_factory=set)  # kept: recordings and archives that may hold other people too
    models: list[Path] = field(default_factory=list)  # kept: models that were trained on the data

    def simplify(self) -> None:
        """Drops what does not exist, and what lies in a folder that goes whole."""
        gone = self.remove
        self.remove = {path for path in gone if os.path.lexists(path) and gone.isdisjoint(path.parents)}
        self.rewrite = {path: text for path, text in self.rewrite.items() if gone.isdisjoint([path, *path.parents])}
        self.shared |= {str(path.resolve()) for path in self.remove if path.is_symlink()}

    def carry_out(self) -> None:
        """The utt2spk tables come last, so that an interrupted erasure can be found again and finished."""
        for path in sorted(self.remove):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        for path in sorted(self.rewrite, key=lambda path: path.name == "utt2spk"):
            with atomic_file(path.resolve()) as partial:
                partial.write_bytes(self.rewrite[path].encode())
                if path.exists():
                    shutil.copymode(path, partial)

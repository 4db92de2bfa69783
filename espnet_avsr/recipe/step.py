"""A unit of a stage's work, which records what it was made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.digest import digest
from espnet_avsr.io.files import atomic_folder, read_text, shown, write_lines
from espnet_avsr.io.ownership import move_to_backup
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import write_table

# Raise it when a release would make something else from the same inputs.
_VERSION = 1
STAMP = ".made_from"  # a digest of the inputs, written when the work is done
LEFT_OUT = "left_out.txt"
_REASONS_SHOWN = 5


@dataclass(frozen=True)
class Step:
    """`make` fills the folder that it is given: a new one that then replaces `folder`, or that one if `in_place`."""

    folder: Path
    inputs: object
    make: Callable[[Path], None]
    in_place: bool = False
    is_whole: Callable[[], bool] = lambda: True

    def is_current(self) -> bool:
        return stamp_of(self.folder) == digest(_VERSION, self.inputs) and self.is_whole()

    def run(self) -> None:
        if self.is_current():
            say(f"{shown(self.folder)} is up to date")
        elif self.in_place:
            (self.folder / STAMP).unlink(missing_ok=True)
            self._make_in(self.folder)
        else:
            with atomic_folder(self.folder) as partial:
                self._make_in(partial)
                if self.folder.exists() and not stamp_of(self.folder) and any(self.folder.iterdir()):
                    backup = move_to_backup(self.folder)
                    say(f"{shown(self.folder)} was not made by this recipe, so it is kept as {shown(backup)}")
        if (listing := self.folder / LEFT_OUT).exists():
            say(f"{counted(read_text(listing).count('\n'), 'utterance')} left out: see {shown(listing)}")

    def _make_in(self, folder: Path) -> None:
        self.make(folder)
        write_lines(folder / STAMP, [digest(_VERSION, self.inputs)])


def stamp_of(folder: Path) -> str:
    return read_text(folder / STAMP).strip() if (folder / STAMP).is_file() else ""


def report_left_out(folder: Path, left_out: Mapping[str, object]) -> None:
    (folder / LEFT_OUT).unlink(missing_ok=True)
    if left_out:
        write_table(folder / LEFT_OUT, left_out)
    for key in sorted(left_out)[:_REASONS_SHOWN]:
        say(f"left out {key}: {left_out[key]}")


def say(line: str) -> None:
    print(f"  {line}", flush=True)

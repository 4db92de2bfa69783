"""Sound files that a corpus keeps packed in tar archives. They are unpacked elsewhere, so the corpus is not changed."""

import shutil
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.io.digest import sampled_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, shown
from espnet_avsr.io.progress import meter


def with_unpacked_paths(entries: Sequence[Entry], folder: Path) -> list[Entry]:
    """Points each entry whose sound is still packed at its place under `folder`. `unpack` then puts it there."""
    archives = {entry.archive for entry in entries if entry.archive}
    subfolders = {archive: folder / sampled_digest(archive) for archive in archives}
    return [
        replace(entry, sounds=(str(subfolders[entry.archive] / Path(entry.sounds[0]).name),))
        if entry.archive and not Path(entry.sounds[0]).exists()
        else entry
        for entry in entries
    ]


def unpack(entries: Sequence[Entry]) -> None:
    """Unpacks the entries' missing files and no others. The paths inside an archive are never used to write."""
    missing: dict[Path, dict[str, Path]] = defaultdict(dict)
    for entry in entries:
        if entry.archive and not (file := Path(entry.sounds[0])).exists():
            missing[entry.archive][file.name] = file
    for archive, files in missing.items():
        try:
            _unpack_files(archive, files)
        except (tarfile.TarError, EOFError, zlib.error):
            raise UserError(f"{shown(archive)} is damaged or cut off: download it again") from None


def _unpack_files(archive: Path, files: dict[str, Path]) -> None:
    with tarfile.open(archive) as members, meter(f"unpacking {shown(archive)}") as report:
        done = 0
        for member in members:
            file = files.get(Path(member.name).name)
            if file and member.isfile() and (content := members.extractfile(member)):
                with atomic_file(file) as partial, partial.open("wb") as out:
                    shutil.copyfileobj(content, out)
                done += 1
                report(done, len(files))

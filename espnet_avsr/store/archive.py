"""A pack's zip file."""

import lzma
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, shown
from espnet_avsr.store.folder import CONFIG, PACKED_WEIGHTS, PRETRAINED

# What zipfile raises for damaged data, an unknown compression method, a password, and a name that is not text.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, RuntimeError, ValueError)


def write_archive(folder: Path, pack: Path) -> None:
    """The folders of pretrained networks are members too: espnet_model_zoo resolves only the paths of members."""
    members = [path for path in folder.rglob("*") if path.is_file() or path.parent == folder / PRETRAINED]
    with atomic_file(pack) as partial, zipfile.ZipFile(partial, "w") as archive:
        for path in sorted(members):
            archive.write(path, path.relative_to(folder))


def unpack(pack: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(pack) as archive:
            if not {CONFIG, PACKED_WEIGHTS} <= set(archive.namelist()):
                raise UserError(f"{shown(pack)} is not a pack: stage 14 makes one")
            if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(folder).free:
                raise UserError(f"{shown(pack)} does not fit in {tempfile.gettempdir()}: set TMPDIR")
            archive.extractall(folder)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # bzip2's errors have no number, and the system's have
            raise
        raise UserError(f"{shown(pack)} is damaged, or is not a pack: copy it again") from None

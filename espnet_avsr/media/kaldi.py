"""The values of a Kaldi `wav.scp` that are not files: commands, and places in archives."""

import io
import subprocess
import warnings
from functools import lru_cache
from pathlib import Path

import soundfile

from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.source import is_kaldi_specifier

_RIFF_HEADER_BYTES = 8  # "RIFF", and the length of the rest


def sound_file(value: str) -> MediaFile:
    """The file that a value of `wav.scp` stands for. A command's output is kept in memory, and not on disk."""
    if is_kaldi_specifier(value):
        return MediaFile(f"wav.scp entry '{value}'", _content(value))
    return MediaFile(value)


@lru_cache(1)  # the segments of a recording are read one after another
def _content(specifier: str) -> bytes:
    return _command_output(specifier) if specifier.endswith("|") else _archive_entry(specifier)


def _command_output(specifier: str) -> bytes:
    command = specifier.removesuffix("|")
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode or not done.stdout:
        messages = done.stderr.decode(errors="replace").strip().splitlines()
        cause = messages[-1] if messages else f"it wrote {len(done.stdout)} bytes and exited with {done.returncode}"
        raise UserError(f"wav.scp entry '{specifier}' gives no sound: {cause}")
    return done.stdout


def _archive_entry(specifier: str) -> bytes:
    archive, _, offset = specifier.rpartition(":")
    try:
        with Path(archive).open("rb") as file:
            file.seek(int(offset))
            header = file.read(_RIFF_HEADER_BYTES)
            if header.startswith(b"RIFF"):
                return header + file.read(int.from_bytes(header[4:], "little"))
        import kaldiio  # it knows the other forms that ESPnet writes

        with warnings.catch_warnings(action="ignore"):
            rate, samples = kaldiio.load_mat(specifier)
        soundfile.write(wav := io.BytesIO(), samples, int(rate), "PCM_32", format="WAV")
        return wav.getvalue()
    except Exception as error:  # kaldiio passes on whatever its parsers raise
        raise UserError(f"wav.scp entry '{specifier}' gives no sound: {first_line(error)}") from None

"""Reading weights. Nothing in a file is run."""

import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown


def read_checkpoint(file: Path, fix: str = "") -> dict[str, Any]:
    """`fix` ends the message about a damaged one."""
    if not file.is_file():
        raise UserError(f"{shown(file)} does not exist: has training finished?")
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        if zipfile.is_zipfile(file):  # torch writes checksums, but does not check them
            with zipfile.ZipFile(file) as archive:
                if archive.testzip():
                    raise ValueError
        return dict(torch.load(file, map_location="cpu", weights_only=True))
    except Exception:  # a damaged pickle raises almost anything
        raise UserError(f"{shown(file)} is damaged, or holds more than weights, and was not loaded{fix}") from None

"""A frozen video branch's features, computed once: a half-precision file for each crop file."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, shown
from espnet_avsr.io.progress import counted, progress
from espnet_avsr.media.crop_file import load_crops
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.model.branch import VideoBranch
from espnet_avsr.model.stream import Stream

VERSION = 1


def fill_cache(
    root: Path,
    branch: VideoBranch,
    seconds: Mapping[str, float],
    device: torch.device,
    bf16: bool,
    say: Callable[[str], None],
) -> Path:
    """Store what is missing for the crop files in `seconds`, and return this branch's folder."""
    folder = root / f"v{VERSION}_{branch.cache_key()}_{'bf16' if bf16 else 'fp32'}"
    folder.mkdir(parents=True, exist_ok=True)
    if not (missing := [crops for crops in seconds if not _file(folder, crops).exists()]):
        return folder
    size = sum(seconds[crops] for crops in missing) * FRAME_RATE * (2 * branch.size + 1)
    plan = f"the frozen video features of {counted(len(missing), 'clip')} take {size / 1e6:,.1f} MB in {shown(folder)}"
    if size > shutil.disk_usage(folder).free:
        raise UserError(f'{plan}, which the disk lacks: free some space, or pass --asr_args "--feature_cache false"')
    say(plan)
    branch.to(device).eval()
    for crops in progress(missing, len(missing), "frozen features"):
        lips, face = load_crops(Path(crops), branch.pixels)
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            stream = Stream(
                torch.from_numpy(lips)[None].to(device), torch.from_numpy(face)[None].to(device), FRAME_RATE
            )
            features = branch(stream).values[0].half().cpu().numpy()
        with atomic_file(_file(folder, crops)) as partial:
            save_file({"features": features, "face": face}, partial)
    return folder


def load_features(folder: Path, crops: str) -> tuple[np.ndarray, np.ndarray]:
    """Features (T, size) and the face mask (T,)."""
    try:
        stored = load_file(_file(folder, crops))
    except (SafetensorError, OSError):
        _file(folder, crops).unlink(missing_ok=True)
        raise UserError(f"{shown(_file(folder, crops))} was damaged: run the same command again to remake it") from None
    return stored["features"], stored["face"]


def _file(folder: Path, crops: str) -> Path:
    return folder / f"{Path(crops).stem}.safetensors"  # a crop file is named after its content

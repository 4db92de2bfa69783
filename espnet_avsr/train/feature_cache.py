"""A frozen video branch's features, computed once: a half-precision file for each crop file."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, damaged, removing_damaged, shown
from espnet_avsr.io.progress import counted
from espnet_avsr.media.crop_file import load_crops
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.nn.frontends.audio_visual import build_branch
from espnet_avsr.nn.frontends.branch import VideoBranch
from espnet_avsr.nn.stream import Stream
from espnet_avsr.runtime.device import choose_device, gains_from_bf16
from espnet_avsr.runtime.parallel import Workers, map_or_raise

VERSION = 1


@dataclass(frozen=True)
class FrozenBranch:
    """Enough to build the branch on any worker."""

    conf: dict[str, Any] = field(compare=False)
    key: str
    size: int
    bf16: bool  # whether it may run in bf16, on a worker whose hardware has that
    device: str | None = None  # as for `choose_device`, so each worker finds its own


def fill_cache(
    root: Path, frozen: FrozenBranch, seconds: Mapping[str, float], workers: Workers, say: Callable[[str], None]
) -> Path:
    """Store what is missing for the crop files in `seconds`, and return this branch's folder."""
    folder = root / f"v{VERSION}_{frozen.key}_fp32"
    # Features in float32 suit any training, and stage 10 may have made them on a machine without bf16.
    if frozen.bf16 and not all(_file(folder, crops).exists() for crops in seconds):
        folder = root / f"v{VERSION}_{frozen.key}_bf16"
    folder.mkdir(parents=True, exist_ok=True)
    if not (missing := [crops for crops in seconds if not _file(folder, crops).exists()]):
        return folder
    size = sum(seconds[crops] for crops in missing) * FRAME_RATE * (2 * frozen.size + 1)
    plan = f"the frozen video features of {counted(len(missing), 'clip')} take {size / 1e6:,.1f} MB in {shown(folder)}"
    if size > shutil.disk_usage(folder).free:
        raise UserError(f'{plan}, which the disk lacks: free some space, or pass --asr_args "--feature_cache false"')
    say(plan)
    list(map_or_raise(partial(_store, frozen, folder), missing, workers, "frozen features"))
    _built.cache_clear()
    return folder


@removing_damaged
def load_features(folder: Path, crops: str) -> tuple[np.ndarray, np.ndarray]:
    """Features (T, size) and the face mask (T,)."""
    try:
        stored = load_file(_file(folder, crops))
    except (SafetensorError, OSError):
        raise damaged(_file(folder, crops)) from None
    return stored["features"], stored["face"]


@lru_cache(1)
def _built(frozen: FrozenBranch) -> VideoBranch:
    return build_branch("video", frozen.conf).to(choose_device(frozen.device)).eval()


@torch.inference_mode()
def _store(frozen: FrozenBranch, folder: Path, crops: str) -> None:
    branch, device = _built(frozen), choose_device(frozen.device)
    lips, face = load_crops(Path(crops), branch.pixels)
    stream = Stream(torch.from_numpy(lips)[None].to(device), torch.from_numpy(face)[None].to(device), FRAME_RATE)
    with torch.autocast(device.type, torch.bfloat16, enabled=frozen.bf16 and gains_from_bf16(device)):
        features = branch(stream).values[0].half().cpu().numpy()
    with atomic_file(_file(folder, crops)) as partial:
        save_file({"features": features, "face": face}, partial)


def _file(folder: Path, crops: str) -> Path:
    return folder / f"{Path(crops).stem}.safetensors"  # a crop file is named after its content

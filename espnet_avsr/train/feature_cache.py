"""What a branch's frozen part computes, stored once: a half-precision file for each stored sound or crop file."""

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
from espnet_avsr.media.sound import load_sound
from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLE_RATE
from espnet_avsr.nn.frontends.audio_visual import SOUND_FLOOR, build_branch
from espnet_avsr.nn.stream import Stream
from espnet_avsr.runtime.device import choose_device, gains_from_bf16
from espnet_avsr.runtime.parallel import Workers, map_or_raise

VERSION = 1
_BYTES_PER_VALUE = 2


@dataclass(frozen=True)
class FrozenBranch:
    """Enough to build the branch on any worker."""

    stream: str  # "audio" or "video"
    conf: dict[str, Any] = field(compare=False)
    key: str
    size: int
    bf16: bool  # whether it may run in bf16, on a worker whose hardware has that
    device: str | None = None  # as for `choose_device`, so each worker finds its own


def fill_cache(
    root: Path, frozen: FrozenBranch, seconds: Mapping[str, float], workers: Workers, say: Callable[[str], None]
) -> Path | None:
    """Store what is missing for the files in `seconds`, and return this branch's folder.

    None if the disk has no room for audio features. Training without them is slower, but not by so much as for video.
    """
    folder = root / f"v{VERSION}_{frozen.key}_fp32"
    # Features in float32 suit any training, and stage 10 may have made them on a machine without bf16.
    if frozen.bf16 and not all(_file(folder, source).exists() for source in seconds):
        folder = root / f"v{VERSION}_{frozen.key}_bf16"
    folder.mkdir(parents=True, exist_ok=True)
    if not (missing := [source for source in seconds if not _file(folder, source).exists()]):
        return folder
    frames = sum(seconds[source] for source in missing) * (ENCODER_RATE if frozen.stream == "audio" else FRAME_RATE)
    size = frames * frozen.size * _BYTES_PER_VALUE
    features = f"the frozen {frozen.stream} features of {counted(len(missing), 'clip')}"
    needs = f"{features} take {size / 1e6:,.1f} MB in {shown(folder)}"
    if size > shutil.disk_usage(folder).free:
        if frozen.stream == "video":
            fix = 'free some space, or pass --asr_args "--feature_cache false"'
            raise UserError(f"{needs}, which the disk lacks: {fix}")
        say(f"{needs}, which the disk lacks, so each epoch will compute them")
        return None
    say(needs)
    list(map_or_raise(partial(_store, frozen, folder), missing, workers, f"frozen {frozen.stream} features"))
    _built.cache_clear()
    return folder


@removing_damaged
def load_features(folder: Path, source: str) -> tuple[np.ndarray, np.ndarray]:
    """Features (T, size) and their mask (T,)."""
    try:
        stored = load_file(_file(folder, source))
    except (SafetensorError, OSError):
        raise damaged(_file(folder, source)) from None
    return stored["features"], stored["face"]


@lru_cache(1)
def _built(frozen: FrozenBranch) -> Any:
    branch = build_branch(frozen.stream, frozen.conf).to(choose_device(frozen.device)).eval()
    if _runs_in_bf16(frozen):  # autocast would convert frozen weights again in every call
        for module in branch.modules():
            if isinstance(module, torch.nn.Linear):
                module.bfloat16()
    return branch


def _runs_in_bf16(frozen: FrozenBranch) -> bool:
    return frozen.bf16 and gains_from_bf16(choose_device(frozen.device))


@torch.inference_mode()
def _store(frozen: FrozenBranch, folder: Path, source: str) -> None:
    branch, device = _built(frozen), choose_device(frozen.device)
    if frozen.stream == "audio":
        samples = torch.from_numpy(load_sound(source))[None].to(device)
        stream = Stream(samples, torch.ones_like(samples, dtype=torch.bool), SAMPLE_RATE).standardised(SOUND_FLOOR)
    else:
        lips, face = load_crops(Path(source), branch.pixels)
        stream = Stream(torch.from_numpy(lips)[None].to(device), torch.from_numpy(face)[None].to(device), FRAME_RATE)
    with torch.autocast(device.type, torch.bfloat16, enabled=_runs_in_bf16(frozen)):
        features = branch.frozen_features(stream)
    values, mask = (each[0].contiguous().cpu().numpy() for each in (features.values.half(), features.mask))
    with atomic_file(_file(folder, source)) as partial:
        save_file({"features": values, "face": mask}, partial)


def _file(folder: Path, source: str) -> Path:
    return folder / f"{Path(source).stem}.safetensors"  # a stored sound or crop file is named after its content

"""Choosing the device that a model runs on. Importing this module does not load torch."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.progress import counted

if TYPE_CHECKING:
    import torch

_GPU_DRIVER_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # of NVIDIA, of AMD, and of any GPU under WSL
DEVICE_HELP = "cpu, cuda, cuda:N or auto (default: a GPU if there is one that works, and else the CPU)"


def parse_device(name: object) -> str | None:
    """The user's `--device` as "cpu", "cuda" or "cuda:N", or None for the automatic choice. Loads no torch."""
    text = "auto" if name is None else str(name).strip().lower().replace("gpu", "cuda")
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", text):
        raise UserError(f"--device cannot be '{name}': expected cpu, cuda, cuda:N or auto")
    return None if text == "auto" else text


def choose_device(name: str | None = None) -> "torch.device":
    """The device that `--device` names. With no name: a GPU if there is one that works, and else the CPU."""
    import torch

    name = parse_device(name)
    if name is None:
        return torch.device("cuda" if _usable_gpus() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (problem := _gpu_problem(device.index or 0)):
        raise UserError(f"--device {name}: {problem}; give --device cpu to run without a GPU")
    return device


def is_cpu(name: str | None) -> bool:
    """Whether `choose_device` gives the CPU. This loads torch only on a machine that has a GPU driver."""
    name = parse_device(name)
    if name == "cpu" or (name is None and not any(Path(file).exists() for file in _GPU_DRIVER_FILES)):
        return True
    return choose_device(name).type == "cpu"


def gpus_to_use(ngpu: int | None) -> int:
    """The number of GPUs that `--ngpu` asks for, or else all that work."""
    if ngpu is None:
        return _usable_gpus()
    if ngpu and (problem := _gpu_count_problem(ngpu) or _gpu_problem(0)):
        raise UserError(f"--ngpu {ngpu}: {problem}; give --ngpu 0 to run without a GPU")
    return ngpu


def device_for(ngpu: int | None) -> "torch.device":
    return choose_device("cuda" if gpus_to_use(ngpu) else "cpu")


def visible_gpu(index: int) -> str:
    """The value of CUDA_VISIBLE_DEVICES under which a process sees only this one of our GPUs."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return str(index)
    names = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    if index >= len(names):
        raise UserError(f"there is no GPU {index}: CUDA_VISIBLE_DEVICES names {counted(len(names), 'GPU')}")
    return names[index]


@cache
def use_only_gpu(index: int) -> None:
    """Makes this GPU "cuda", the only one that ESPnet trains on. Must be called before torch looks for GPUs."""
    os.environ["CUDA_VISIBLE_DEVICES"] = visible_gpu(index)


def gains_from_bf16(device: "torch.device") -> bool:
    """Whether the hardware has bf16 arithmetic. Emulated bf16, as on a T4, is slower than float32."""
    import torch

    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(feature) for feature in ("avx512_bf16", "amx_bf16"))


def describe_device(ngpu: int | None) -> str:
    import torch

    if gpus := gpus_to_use(ngpu):
        return f"{gpus} × {torch.cuda.get_device_name()}"
    return f"the CPU ({counted(torch.get_num_threads(), 'thread')})"


@contextmanager
def within_memory(fix: str) -> Iterator[None]:
    """Turns running out of memory within the block into a `UserError` that ends with `fix`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # The messages are those of the CPU's allocator and of CUDA's.
        if isinstance(error, MemoryError) or "allocate memory" in str(error) or "out of memory" in str(error):
            raise UserError(f"out of memory: {fix}") from None
        raise


@cache
def _usable_gpus() -> int:
    """All the GPUs that torch lists, if the first one works. If it does not, the user is told once."""
    import torch

    if not torch.cuda.device_count():
        return 0
    if problem := _gpu_problem(0):
        print(f"Using the CPU, because {problem}", file=sys.stderr)
        return 0
    return torch.cuda.device_count()


def _gpu_count_problem(needed: int) -> str | None:
    import torch

    if (found := torch.cuda.device_count()) >= needed:
        return None
    if not torch.backends.cuda.is_built():
        return f"this build of torch ({torch.__version__}) has no GPU support"
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return f"torch finds {counted(found, 'GPU')} with CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']}"
    return f"torch finds {counted(found, 'GPU')} on this machine"


@cache
def _gpu_problem(index: int) -> str | None:
    """Why this GPU cannot be used, or None if it can.

    torch also lists a GPU whose driver is too old, whose architecture this build lacks, or which another process
    holds. Only a computation on it shows that it works.
    """
    import torch

    if problem := _gpu_count_problem(index + 1):
        return problem
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=f"cuda:{index}").add(1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return f"GPU {index} does not work with torch {torch.__version__} ({first_line(error)[:200]})"
    return None

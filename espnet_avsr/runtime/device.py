"""Where a model runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.progress import counted


def gpus_to_use(ngpu: int | None) -> int:
    """The GPUs asked for, or all that there are."""
    available = torch.cuda.device_count()
    if ngpu is not None and ngpu > available:
        raise UserError(f"--ngpu {ngpu}: torch finds {available} GPUs on this machine")
    return available if ngpu is None else ngpu


def device_for(ngpu: int | None) -> torch.device:
    return torch.device("cuda" if gpus_to_use(ngpu) else "cpu")


def gains_from_bf16(device: torch.device) -> bool:
    """Whether the hardware has bf16 arithmetic. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(feature) for feature in ("avx512_bf16", "amx_bf16"))


def describe_device(ngpu: int | None) -> str:
    gpus = gpus_to_use(ngpu)
    return (
        f"{gpus} × {torch.cuda.get_device_name()}"
        if gpus
        else f"the CPU ({counted(torch.get_num_threads(), 'thread')})"
    )


@contextmanager
def within_memory(fix: str) -> Iterator[None]:
    """Running out of memory in the block becomes a message that ends with `fix`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error)):
            raise
        raise UserError(f"out of memory: {fix}") from None

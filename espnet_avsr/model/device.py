"""Where a model runs."""

import torch

from espnet_avsr.io.errors import UserError


def gpus_to_use(ngpu: int | None) -> int:
    """The GPUs asked for, or all that there are."""
    available = torch.cuda.device_count()
    if ngpu is not None and ngpu > available:
        raise UserError(f"--ngpu {ngpu}: torch finds {available} GPUs on this machine")
    return available if ngpu is None else ngpu


def device_for(ngpu: int | None) -> torch.device:
    return torch.device("cuda" if gpus_to_use(ngpu) else "cpu")


def describe_device(ngpu: int | None) -> str:
    gpus = gpus_to_use(ngpu)
    return f"{gpus} × {torch.cuda.get_device_name()}" if gpus else f"the CPU ({torch.get_num_threads()} threads)"

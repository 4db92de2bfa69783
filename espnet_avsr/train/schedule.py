"""`scheduler: linear_decay`, a learning rate that rises for a few steps and then falls to zero at `max_epoch`."""

from espnet2.schedulers.abs_scheduler import AbsBatchStepScheduler
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler


class LinearDecay(LRScheduler, AbsBatchStepScheduler):
    """The trainer sets `total_steps` before each epoch, so the schedule follows the corpus's size and `max_epoch`."""

    def __init__(self, optimizer: Optimizer, warmup_steps: int = 70) -> None:
        if warmup_steps < 1:
            raise ValueError("warmup_steps must be at least 1")
        self.warmup_steps = warmup_steps
        self.total_steps = warmup_steps
        super().__init__(optimizer)

    def get_lr(self) -> list:
        step = self.last_epoch  # torch's name for the number of steps that are done
        rising = (step + 1) / self.warmup_steps
        falling = max(1, self.total_steps - step) / max(1, self.total_steps - self.warmup_steps)
        return [peak * min(rising, falling, 1.0) for peak in self.base_lrs]

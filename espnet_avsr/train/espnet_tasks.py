"""ESPnet's tasks, imported without their notice that flash_attn is absent."""

import contextlib
import io

with contextlib.redirect_stderr(io.StringIO()):
    from espnet2.tasks.abs_task import AbsTask, IteratorOptions, optim_classes, scheduler_classes
    from espnet2.tasks.lm import LMTask

__all__ = ["AbsTask", "IteratorOptions", "LMTask", "optim_classes", "scheduler_classes"]

"""ESPnet's tasks, imported without their notice that flash_attn is absent, and with our scheduler added."""

import contextlib
import io

from espnet_avsr.train.schedule import LinearDecay

with contextlib.redirect_stderr(io.StringIO()):
    from espnet2.tasks.abs_task import AbsTask, IteratorOptions, optim_classes, scheduler_classes
    from espnet2.tasks.lm import LMTask

scheduler_classes["linear_decay"] = LinearDecay

__all__ = ["AbsTask", "IteratorOptions", "LMTask", "optim_classes", "scheduler_classes"]

"""ESPnet's tasks, with our optimiser and scheduler, and without their notice that flash_attn is absent."""

import contextlib
import io

from espnet_avsr.train.muon import Muon
from espnet_avsr.train.schedule import LinearDecay

with contextlib.redirect_stderr(io.StringIO()):
    from espnet2.tasks.abs_task import AbsTask, IteratorOptions, optim_classes, scheduler_classes
    from espnet2.tasks.lm import LMTask

optim_classes["muon"] = Muon
scheduler_classes["linear_decay"] = LinearDecay

__all__ = ["AbsTask", "IteratorOptions", "LMTask", "optim_classes", "scheduler_classes"]

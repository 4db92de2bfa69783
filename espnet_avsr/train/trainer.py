"""ESPnet's trainer, with progress on the screen and a checkpoint that survives a kill."""

import sys
import time
from pathlib import Path
from typing import Any

from espnet2.train.trainer import Trainer

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import duration, progress
from espnet_avsr.model.build import read_checkpoint

_CHECKPOINT, _PREVIOUS = "checkpoint.pth", "checkpoint.previous.pth"


class AvsrTrainer(Trainer):
    _epoch_started = 0.0
    _training = ""

    @classmethod
    def train_one_epoch(cls, iterator: Any, reporter: Any, options: Any, **others: Any) -> bool:
        if _leads(others["distributed_option"]):
            # ESPnet writes its checkpoint in place, so the last whole one steps aside until the next is whole.
            if (checkpoint := Path(options.output_dir, _CHECKPOINT)).exists():
                checkpoint.replace(checkpoint.with_name(_PREVIOUS))
            iterator = progress(iterator, len(iterator), f"epoch {reporter.get_epoch()} of {options.max_epoch}")
        cls._epoch_started = time.perf_counter()
        if super().train_one_epoch(iterator=iterator, reporter=reporter, options=options, **others):
            raise UserError(f"no step of epoch {reporter.get_epoch()} had a finite gradient: lower optim_conf.lr")
        waited = sum(step.value for step in reporter.stats["iter_time"] if step.value == step.value)
        share = waited / (time.perf_counter() - cls._epoch_started)
        cls._training = f"loss {_mean(reporter, 'loss'):.2f} ({share:.0%} of the time waiting for data)"
        return False

    @classmethod
    def validate_one_epoch(cls, reporter: Any, options: Any, **others: Any) -> None:
        super().validate_one_epoch(reporter=reporter, options=options, **others)
        if _leads(others["distributed_option"]):
            epoch, seconds = reporter.get_epoch(), time.perf_counter() - cls._epoch_started
            dev = f"dev loss {_mean(reporter, 'loss'):.2f}"
            if "cer_ctc" in reporter.stats:
                dev += f", CTC CER {_mean(reporter, 'cer_ctc'):.1%}"
            left = duration(seconds * (options.max_epoch - epoch))
            print(f"  epoch {epoch}/{options.max_epoch}: {cls._training}; {dev}; {left} left", file=sys.stderr)


def recover(folder: Path) -> int:
    """Leave the last whole checkpoint where ESPnet resumes from, and return its epoch; 0 if there is none."""
    checkpoint, previous = folder / _CHECKPOINT, folder / _PREVIOUS
    for candidate in (checkpoint, previous):
        try:
            epoch = read_checkpoint(candidate)["reporter"]["epoch"]
            read_checkpoint(folder / f"{epoch}epoch.pth")  # written after it
        except UserError:
            continue
        candidate.replace(checkpoint)
        previous.unlink(missing_ok=True)
        return epoch
    if any(file.name != "1epoch.pth" for file in folder.glob("*epoch.pth")):
        raise UserError(f"{shown(checkpoint)} is missing or damaged: delete {shown(folder)} to train from the start")
    checkpoint.unlink(missing_ok=True)
    return 0


def _leads(distributed: Any) -> bool:
    return not distributed.distributed or distributed.dist_rank == 0


def _mean(reporter: Any, key: str) -> float:
    steps = reporter.stats[key]
    return sum(step.value * step.weight for step in steps) / sum(step.weight for step in steps)

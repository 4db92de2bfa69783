"""ESPnet's trainer, with progress on the screen and a checkpoint that survives a kill."""

import argparse
import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from espnet2.torch_utils.device_funcs import to_device
from espnet2.train.trainer import Trainer, TrainerOptions
from espnet2.utils.build_dataclass import build_dataclass

from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import duration, progress
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.train.largest_batch import try_largest_batch
from espnet_avsr.train.schedule import LinearDecay

_CHECKPOINT = "checkpoint.pth"
PREVIOUS = "checkpoint.previous.pth"
_SECONDS_BETWEEN_CURVES = 120  # drawing them takes a second or two, which is a tenth of a small model's epoch


@dataclass
class AvsrTrainerOptions(TrainerOptions):
    train_shape_file: list[str]


class AvsrTrainer(Trainer):
    _epoch_started = 0.0
    _training_summary = ""
    _curves_due = 0.0  # the time at which the curves are next drawn; infinite if they are turned off

    @classmethod
    def build_options(cls, args: argparse.Namespace) -> AvsrTrainerOptions:
        return build_dataclass(AvsrTrainerOptions, args)

    @classmethod
    def run(cls, model: Any, train_iter_factory: Any, trainer_options: AvsrTrainerOptions, **others: Any) -> None:
        try_largest_batch(model, train_iter_factory, Path(trainer_options.train_shape_file[0]), trainer_options.use_amp)
        cls._curves_due = 0.0 if trainer_options.use_matplotlib else math.inf
        super().run(model=model, train_iter_factory=train_iter_factory, trainer_options=trainer_options, **others)

    @classmethod
    def train_one_epoch(cls, iterator: Any, reporter: Any, options: Any, **others: Any) -> bool:
        for scheduler in others["schedulers"]:
            if isinstance(scheduler, LinearDecay):
                scheduler.total_steps = options.max_epoch * (len(iterator) // options.accum_grad)
        if _is_first_rank(others["distributed_option"]):
            # ESPnet writes its checkpoint in place, so the last one is kept under another name until then.
            if (checkpoint := Path(options.output_dir, _CHECKPOINT)).exists():
                checkpoint.replace(checkpoint.with_name(PREVIOUS))
            iterator = progress(iterator, len(iterator), f"epoch {reporter.get_epoch()} of {options.max_epoch}")
        else:  # ESPnet seeds all ranks alike, so they would all draw the same dropout and masks
            rank = others["distributed_option"].dist_rank
            torch.manual_seed(int(digest(options.seed, reporter.get_epoch(), rank)[:8], 16))
        cls._epoch_started = time.perf_counter()
        with _not_finite(others["model"]) as batches:
            all_failed = super().train_one_epoch(iterator=iterator, reporter=reporter, options=options, **others)
        where = f"; the loss of {' '.join(batches[0])} is not finite" if batches else ""
        if all_failed:
            raise UserError(
                f"no step of epoch {reporter.get_epoch()} had a finite gradient{where}: lower optim_conf.lr"
            )
        for batch in batches:
            logging.warning(line := f"the loss of {' '.join(batch)} is not finite, so that step was skipped")
            print(f"  {line}", file=sys.stderr)
        waited = sum(step.value for step in reporter.stats["iter_time"] if not math.isnan(step.value))
        share = waited / (time.perf_counter() - cls._epoch_started)
        cls._training_summary = f"loss {_mean(reporter, 'loss'):.2f} ({share:.0%} of the time waiting for data)"
        return False

    @classmethod
    def validate_one_epoch(cls, reporter: Any, options: Any, **others: Any) -> None:
        with _not_finite(others["model"]) as batches:
            super().validate_one_epoch(reporter=reporter, options=options, **others)
        if batches:
            fix = "remove them from the valid set, or lower optim_conf.lr"
            raise UserError(f"the loss of {' '.join(batches[0])} is not finite, so no epoch can be chosen: {fix}")
        if _is_first_rank(others["distributed_option"]):
            epoch, seconds = reporter.get_epoch(), time.perf_counter() - cls._epoch_started
            dev = f"dev loss {_mean(reporter, 'loss'):.2f}"
            if "cer_ctc" in reporter.stats:
                dev += f", CTC CER {_mean(reporter, 'cer_ctc'):.1%}"
            left = duration(seconds * (options.max_epoch - epoch))
            print(f"  epoch {epoch}/{options.max_epoch}: {cls._training_summary}; {dev}; {left} left", file=sys.stderr)
            cls._schedule_curves(options, may_be_last=epoch == options.max_epoch or options.patience is not None)

    @classmethod
    def _schedule_curves(cls, options: Any, may_be_last: bool) -> None:
        """Tells ESPnet whether to draw the curves after this epoch."""
        if cls._curves_due == math.inf:
            return
        options.use_matplotlib = may_be_last or time.perf_counter() >= cls._curves_due
        if options.use_matplotlib:
            cls._curves_due = time.perf_counter() + _SECONDS_BETWEEN_CURVES

    @classmethod
    def plot_attention(
        cls, model: Any, output_dir: Path, summary_writer: Any, iterator: Any, reporter: Any, options: Any
    ) -> None:
        """ESPnet's own method sees only ESPnet's attention modules. The files go where it would put them."""
        from espnet_avsr.train.attention_plots import attention_figures

        model.eval()
        for (key,), batch in iterator:
            batch = to_device({**batch, "utt_id": [key]}, "cuda" if options.ngpu else "cpu")
            for name, figure in attention_figures(model, batch):
                file = output_dir / key / f"{name}.{reporter.get_epoch()}ep.png"
                file.parent.mkdir(parents=True, exist_ok=True)
                figure.savefig(file)
                if summary_writer is not None:
                    summary_writer.add_figure(f"{name}_{key}", figure, reporter.get_epoch(), close=False)
                if options.use_wandb:
                    import wandb

                    wandb.log({f"attention plot/{name}_{key}": wandb.Image(str(file))})
            reporter.next()


def recover(folder: Path) -> int:
    """Leave the last whole checkpoint where ESPnet resumes from, and return its epoch; 0 if there is none."""
    checkpoint, previous = folder / _CHECKPOINT, folder / PREVIOUS
    for candidate in (checkpoint, previous):
        try:
            epoch = read_checkpoint(candidate)["reporter"]["epoch"]
            read_checkpoint(folder / f"{epoch}epoch.pth")  # written after it
        except UserError:
            continue
        candidate.replace(checkpoint)
        previous.unlink(missing_ok=True)
        _check_averaged_epochs(folder)
        return epoch
    if any(file.name != "1epoch.pth" for file in folder.glob("*epoch.pth")):
        raise UserError(f"{shown(checkpoint)} is missing or damaged: delete {shown(folder)} to train from the start")
    checkpoint.unlink(missing_ok=True)
    return 0


def _check_averaged_epochs(folder: Path) -> None:
    """ESPnet would read them only after the last epoch, and would offer to load a damaged one unsafely."""
    for file in folder.glob("[0-9]*epoch.pth"):
        try:
            read_checkpoint(file)
        except UserError:
            raise UserError(f"{shown(file)} is damaged: restore it, or delete {shown(folder)} to train anew") from None


@contextmanager
def _not_finite(model: Any) -> Iterator[list[list[str]]]:
    """Gathers the ids of each batch whose loss is not finite."""
    batches: list[list[str]] = []

    def check(_module: Any, _args: Any, batch: dict[str, Any], result: Any) -> None:
        if not result[0].isfinite().all():
            batches.append(list(batch["utt_id"]))

    with model.register_forward_hook(check, with_kwargs=True):
        yield batches


def _is_first_rank(distributed: Any) -> bool:
    return not distributed.distributed or distributed.dist_rank == 0


def _mean(reporter: Any, key: str) -> float:
    steps = [step for step in reporter.stats[key] if math.isfinite(step.value)]
    return sum(step.value * step.weight for step in steps) / (sum(step.weight for step in steps) or math.nan)

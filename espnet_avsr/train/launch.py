"""Running an ESPnet task: in this process, on each GPU of this machine, or on the ranks that a launcher started."""

import argparse
import logging
import multiprocessing
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import yaml

from espnet_avsr.io.files import noticing_a_full_disk
from espnet_avsr.runtime.device import gpus_to_use, within_memory
from espnet_avsr.runtime.parallel import serve_parent
from espnet_avsr.runtime.ranks import Launched, launched
from espnet_avsr.train.task import AvsrTask
from espnet_avsr.train.trainer import PREVIOUS, recover


def train(task: Any, args: argparse.Namespace, folder: Path, gpus: int, say: Callable[[str], None]) -> None:
    """Train in `folder`, or go on from its checkpoint. A language model trains in this process alone."""
    if epoch := recover(folder):
        say(f"resuming after epoch {epoch}")
    args.output_dir, args.resume, args.version = str(folder), True, version("espnet")
    args.ngpu, args.use_amp = min(gpus, 1), args.use_amp and gpus > 0
    # With fewer epochs than it is to average, ESPnet would take the best one alone.
    if isinstance(args.keep_nbest_models, int):
        args.keep_nbest_models = min(args.keep_nbest_models, args.max_epoch)
    ranks = launched()
    processes = 1 if task is not AvsrTask else ranks.processes if ranks else max(gpus, 1)
    args.distributed = processes > 1
    if args.distributed:
        _lead(args, processes, ranks)
    else:
        _work(task, args)
    (folder / PREVIOUS).unlink(missing_ok=True)


def follow(ranks: Launched) -> None:
    for job in ranks.jobs():
        _join(job, ranks.rank, ranks.local_rank)


def _lead(args: argparse.Namespace, processes: int, ranks: Launched | None) -> None:
    """The ranks meet through a file, so no port is opened for that; on one machine they then talk over loopback."""
    meeting = Path(args.output_dir, f".meeting.{uuid.uuid4().hex}")
    meeting.parent.mkdir(parents=True, exist_ok=True)
    args.dist_init_method, args.dist_world_size = f"file://{meeting}", processes
    args.dist_backend, args.one_node = "nccl" if args.ngpu else "gloo", not ranks or ranks.nodes == 1
    job, spawn = yaml.safe_dump(vars(args)), multiprocessing.get_context("spawn")
    helpers = [] if ranks else [spawn.Process(target=_help, args=(job, rank)) for rank in range(1, processes)]
    try:
        if ranks:
            ranks.post(job)
        for helper in helpers:
            helper.start()
        _join(job, 0, 0)
    finally:
        for helper in filter(lambda each: each.pid, helpers):
            helper.kill()
            helper.join()
        meeting.unlink(missing_ok=True)


def _help(job: str, rank: int) -> None:
    serve_parent()
    _join(job, rank, rank)


def _join(job: str, rank: int, local_rank: int) -> None:
    args = argparse.Namespace(**yaml.safe_load(job))
    # Slurm may show each task its own GPU alone.
    args.dist_rank, args.local_rank = rank, local_rank % max(gpus_to_use(None), 1)
    os.environ.setdefault("NCCL_DEBUG", "WARN")
    if args.one_node:
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    _work(AvsrTask, args)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def _work(task: Any, args: argparse.Namespace) -> None:
    folder = Path(args.output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    fix = f"lower batch_size from {args.batch_size} and raise accum_grad to match, or lower --max_wav_duration"
    with noticing_a_full_disk(folder), _logging_to(folder / "train.log", args), within_memory(fix):
        task.main_worker(args)


@contextmanager
def _logging_to(file: Path, args: argparse.Namespace) -> Iterator[None]:
    log, root = logging.FileHandler(file, encoding="utf-8"), logging.getLogger()
    log.setFormatter(logging.Formatter("%(asctime)s (%(module)s:%(lineno)d) %(levelname)s: %(message)s"))
    handlers, level = root.handlers, root.level
    root.handlers, logging.raiseExceptions = [log], False
    root.setLevel(logging.ERROR if args.dist_rank else args.log_level)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        root.handlers = handlers
        root.setLevel(level)
        log.close()

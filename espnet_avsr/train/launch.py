"""Running an ESPnet task: in this process, on each GPU of this machine, or on the ranks that a launcher started."""

import argparse
import logging
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import yaml

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import noticing_a_full_disk
from espnet_avsr.runtime.device import choose_device, gains_from_bf16, within_memory
from espnet_avsr.runtime.processes import run_jobs
from espnet_avsr.runtime.ranks import Launched, launched
from espnet_avsr.train.task import AvsrTask
from espnet_avsr.train.trainer import PREVIOUS, recover


def train(task: Any, args: argparse.Namespace, folder: Path, gpus: int, say: Callable[[str], None]) -> None:
    """Trains in `folder`, or resumes from its checkpoint. A language model trains in this process alone."""
    if epoch := recover(folder):
        say(f"resuming after epoch {epoch}")
    folder.mkdir(parents=True, exist_ok=True)
    args.output_dir = str(folder)
    args.resume = True
    args.version = version("espnet")
    args.ngpu = min(gpus, 1)  # of each process
    # ESPnet would also choose bf16 on a GPU that only emulates it, such as a T4.
    args.use_amp = args.use_amp and gpus > 0 and gains_from_bf16(torch.device("cuda"))
    # With fewer epochs than it is to average, ESPnet would take the best one alone.
    if isinstance(args.keep_nbest_models, int):
        args.keep_nbest_models = min(args.keep_nbest_models, args.max_epoch)
    ranks = launched()
    processes = ranks.processes if ranks else gpus
    args.distributed = task is AvsrTask and processes > 1
    if args.distributed:
        _train_distributed(args, processes, ranks)
    else:
        _run_task(task, args)
    (folder / PREVIOUS).unlink(missing_ok=True)


def follow(ranks: Launched) -> None:
    """What every rank but rank 0 does: it joins each training that rank 0 starts."""
    for job in ranks.jobs():
        _run_rank(job, ranks.rank, ranks.local_rank)


def _train_distributed(args: argparse.Namespace, processes: int, ranks: Launched | None) -> None:
    """The ranks meet through a file, so no port is opened for that. On one machine they then talk over loopback."""
    rendezvous_file = Path(args.output_dir, f".rendezvous.{uuid.uuid4().hex}")
    args.dist_init_method = f"file://{rendezvous_file}"
    args.dist_world_size = processes
    args.dist_backend = "nccl" if args.ngpu else "gloo"
    args.one_node = not ranks or ranks.nodes == 1
    job = yaml.safe_dump(vars(args))
    try:
        if ranks:
            ranks.post(job)
            _run_rank(job, 0, ranks.local_rank)
        else:
            _run_local_ranks(job, processes)
    finally:
        rendezvous_file.unlink(missing_ok=True)


def _run_local_ranks(job: str, processes: int) -> None:
    """This process only watches the ranks, so that it can end all of them when one fails."""
    ranks = [partial(_run_rank, job, rank, rank) for rank in range(processes)]
    with closing(run_jobs(ranks, [{}] * processes)) as outcomes:
        for rank, error in outcomes:
            if error:
                raise UserError(f"rank {rank} failed: {error}")


def _run_rank(job: str, rank: int, local_rank: int) -> None:
    args = argparse.Namespace(**yaml.safe_load(job))
    args.dist_rank = rank
    args.local_rank = local_rank % max(torch.cuda.device_count(), 1)  # Slurm may show each task only its own GPU
    if args.ngpu:
        torch.cuda.set_device(choose_device(f"cuda:{args.local_rank}"))
    os.environ.setdefault("NCCL_DEBUG", "WARN")
    if args.one_node:
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    _run_task(AvsrTask, args)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def _run_task(task: Any, args: argparse.Namespace) -> None:
    folder = Path(args.output_dir)
    key = "batch_seconds" if getattr(args, "batch_seconds", None) else "batch_size"
    fix = (
        f"lower {key} from {getattr(args, key):g} and raise accum_grad to match, "
        "set activation_checkpointing, or lower --max_wav_duration"
    )
    with noticing_a_full_disk(folder), _logging_to(folder / "train.log", args), within_memory(fix):
        task.main_worker(args)


@contextmanager
def _logging_to(file: Path, args: argparse.Namespace) -> Iterator[None]:
    """Sends ESPnet's log and Python's warnings to `file`. Ranks other than 0 log only errors."""
    handler = logging.FileHandler(file, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s (%(module)s:%(lineno)d) %(levelname)s: %(message)s"))
    root = logging.getLogger()
    old_handlers = root.handlers
    old_level = root.level
    root.handlers = [handler]
    root.setLevel(logging.ERROR if args.dist_rank else args.log_level)
    logging.raiseExceptions = False  # a full disk would print a traceback for each line
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        root.handlers = old_handlers
        root.setLevel(old_level)
        handler.close()

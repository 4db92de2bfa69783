"""The processes that torchrun or Slurm starts together. Rank 0 runs the recipe; the others only join its trainings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from typing import Any

from espnet_avsr.io.errors import UserError

_PATIENCE = timedelta(days=30)  # rank 0 may crop videos for hours before it trains


@dataclass
class Launched:
    rank: int
    local_rank: int
    processes: int
    nodes: int
    slurm_step: str | None = None
    folder: Path = field(default_factory=Path)  # one that all the nodes share
    _posted: int = 0

    @cached_property
    def _store(self) -> Any:
        import torch.distributed as dist

        if self.slurm_step is None:
            return dist.PrefixStore("espnet-avsr", next(dist.rendezvous("env://", timeout=_PATIENCE))[0])
        self.folder.mkdir(parents=True, exist_ok=True)
        store = dist.FileStore(str(self.folder / f".ranks.{self.slurm_step}"), self.processes)
        store.set_timeout(_PATIENCE)
        return store

    def post(self, job: str) -> None:
        """From rank 0 to the others. An empty job sends them home."""
        self._store.set(f"job{self._posted}", job)
        self._posted += 1

    def jobs(self) -> Iterator[str]:
        for number in count():
            if not (job := self._store.get(f"job{number}").decode()):
                return
            yield job


@cache
def launched() -> Launched | None:
    """This process's place, if a launcher has started several."""
    env = os.environ
    if int(env.get("WORLD_SIZE", 1)) > 1 and {"RANK", "MASTER_ADDR"} <= env.keys():
        size = int(env["WORLD_SIZE"])
        return Launched(
            int(env["RANK"]), int(env.get("LOCAL_RANK", 0)), size, size // int(env.get("LOCAL_WORLD_SIZE", 1))
        )
    if int(env.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        place = ("PROCID", "LOCALID", "STEP_NUM_TASKS", "STEP_NUM_NODES")
        rank, local_rank, size, nodes = (int(env[f"SLURM_{name}"]) for name in place)
        step = ".".join(env.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "STEP_ID", "RESTART_COUNT"))
        return Launched(rank, local_rank, size, nodes, step)
    return None


def check_launch(num_nodes: int | None, ngpu: int | None) -> None:
    ranks = launched()
    nodes, processes = (ranks.nodes, ranks.processes) if ranks else (1, 1)
    if num_nodes not in (None, nodes, processes):  # processes can stand in for nodes, to try it on one machine
        fix = (
            f"start it under 'torchrun --nnodes {num_nodes} --nproc-per-node G -m espnet_avsr' or 'srun -N {num_nodes}'"
        )
        raise UserError(f"--num_nodes {num_nodes}, but this run was started on {nodes}: {fix}")
    if ranks and ngpu and ngpu * ranks.nodes != ranks.processes:
        raise UserError(f"--ngpu {ngpu} needs a process for each GPU: start {ngpu} on each node")

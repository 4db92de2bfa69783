"""The processes that torchrun or Slurm starts together. Rank 0 runs the recipe; the others only join its trainings."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError, first_line

_POLL_SECONDS = 0.5
_HEARTBEAT_SECONDS = 10
_MAX_SILENCE_SECONDS = 300  # a rank with no heartbeat for this long is taken to have been killed
_FAILURE = "failure"  # the key under which the first rank that fails says why


@dataclass
class Launched:
    """This process's place among the ranks. They exchange jobs, heartbeats and errors through a key-value store."""

    rank: int
    local_rank: int
    processes: int
    nodes: int
    slurm_step: str | None = None
    _store: Any = None
    _jobs_posted: int = 0

    @contextmanager
    def together(self, shared_folder: Path) -> Iterator[None]:
        """Within the block, a failure of any rank ends all of them, wherever they are waiting."""
        self._store = self._open_store(shared_folder)
        finished = threading.Event()
        watcher = threading.Thread(target=self._watch_others, args=[finished], daemon=True)
        watcher.start()
        try:
            try:
                yield
            finally:
                finished.set()
                watcher.join()
            self._leave()
        except BaseException as error:
            if cause := self._report_failure(error):
                raise UserError(cause) from None
            raise

    def post(self, job: str) -> None:
        """Sends a job from rank 0 to the others. They exit when they receive an empty job."""
        self._store.set(f"job{self._jobs_posted}", job)
        self._jobs_posted += 1

    def jobs(self) -> Iterator[str]:
        for number in count():
            while not self._store.check([f"job{number}"]):  # a blocking get would lock the store against the watcher
                time.sleep(_POLL_SECONDS)
            job = self._store.get(f"job{number}").decode()
            if not job:
                return
            yield job

    def _open_store(self, shared_folder: Path) -> Any:
        import torch.distributed as dist

        if self.slurm_step is not None:
            shared_folder.mkdir(parents=True, exist_ok=True)
            return dist.FileStore(str(shared_folder / f".ranks.{self.slurm_step}"), self.processes)
        store, _, _ = next(dist.rendezvous("env://", timeout=timedelta(seconds=_MAX_SILENCE_SECONDS)))
        # torchrun keeps its store when it restarts the ranks.
        return dist.PrefixStore(f"espnet-avsr{os.environ.get('TORCHELASTIC_RESTART_COUNT', '')}", store)

    def _leave(self) -> None:
        """The store may live in rank 0's process, so that one leaves last."""
        if self.rank == 0:
            self.post("")
            self._store.wait([f"left{rank}" for rank in range(1, self.processes)])
        else:
            self._store.set(f"left{self.rank}", "")

    def _report_failure(self, error: BaseException) -> str | None:
        """Returns the failure of another rank, if that came first and so caused this one."""
        own = f"rank {self.rank} failed: {first_line(error)}"
        try:
            first = self._store.compare_set(_FAILURE, "", own).decode()
        except RuntimeError:
            return "rank 0 has ended: see its output"
        return None if first == own else first

    def _watch_others(self, finished: threading.Event) -> None:
        """Rank 0 watches the heartbeats of the others, and they watch that of rank 0."""
        watched = range(1, self.processes) if self.rank == 0 else [0]
        beats = dict.fromkeys(watched, 0)
        last_beat_at = dict.fromkeys(watched, time.monotonic())
        next_beat_at = 0.0
        try:
            while not finished.wait(_POLL_SECONDS):
                if self._store.check([_FAILURE]):
                    _exit_now(self._store.get(_FAILURE).decode())
                if (now := time.monotonic()) < next_beat_at:
                    continue
                next_beat_at = now + _HEARTBEAT_SECONDS
                self._store.add(f"beats{self.rank}", 1)
                for rank in watched:
                    if (beat := self._store.add(f"beats{rank}", 0)) != beats[rank]:
                        beats[rank] = beat
                        last_beat_at[rank] = now
                    elif now - last_beat_at[rank] > _MAX_SILENCE_SECONDS:
                        self._store.compare_set(_FAILURE, "", f"rank {rank} does not answer: it may have been killed")
        except RuntimeError:
            _exit_now("rank 0 has ended: see its output")


def _exit_now(reason: str) -> NoReturn:
    """The main thread may be blocked in a collective operation, which no exception can interrupt."""
    print(f"error: {reason}", file=sys.stderr, flush=True)
    os._exit(USER_ERROR_STATUS)


@cache
def launched() -> Launched | None:
    """This process's place, if a launcher has started several."""
    env = os.environ
    if int(env.get("WORLD_SIZE", 1)) > 1 and {"RANK", "MASTER_ADDR"} <= env.keys():
        processes = int(env["WORLD_SIZE"])
        nodes = processes // int(env.get("LOCAL_WORLD_SIZE", 1))
        return Launched(int(env["RANK"]), int(env.get("LOCAL_RANK", 0)), processes, nodes)
    # In the shell of `srun --pty`, a command runs once however many tasks the step has.
    if int(env.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and "SLURM_PTY_PORT" not in env:
        return Launched(
            rank=int(env["SLURM_PROCID"]),
            local_rank=int(env["SLURM_LOCALID"]),
            processes=int(env["SLURM_STEP_NUM_TASKS"]),
            nodes=int(env["SLURM_STEP_NUM_NODES"]),
            slurm_step=".".join(env.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "STEP_ID", "RESTART_COUNT")),
        )
    return None


def check_launch(num_nodes: int | None, ngpu: int | None) -> None:
    """Refuses options that disagree with how the processes were started."""
    ranks = launched() or Launched(rank=0, local_rank=0, processes=1, nodes=1)
    if num_nodes not in (None, ranks.nodes, ranks.processes):  # processes can stand in for nodes on one machine
        torchrun = f"torchrun --nnodes {num_nodes} --nproc-per-node G -m espnet_avsr"
        fix = f"start it under '{torchrun}' or 'srun -N {num_nodes}'"
        raise UserError(f"--num_nodes {num_nodes}, but this run was started on {ranks.nodes}: {fix}")
    if ranks.processes > 1 and ngpu and ngpu * ranks.nodes != ranks.processes:
        option = "srun --ntasks-per-node" if ranks.slurm_step else "torchrun --nproc-per-node"
        raise UserError(f"--ngpu {ngpu} needs a process for each GPU: start it under '{option} {ngpu}'")

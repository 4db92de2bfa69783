"""The one way in which this package starts Python processes: for a parallel map, a GPU's rank or a study's run."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from espnet_avsr.io.errors import UserError


class ProcessPool(ProcessPoolExecutor):
    """Local processes that leave Ctrl-C to this one, and that exit when it does, even after a SIGKILL.

    Each waits on a pipe that only this process can write to, and exits when the pipe closes.
    """

    def __init__(self, processes: int, environment: Mapping[str, str] | None = None) -> None:
        # A Dask worker is a daemon, which may not have children because they would outlive it. Ours do not.
        multiprocessing.current_process().daemon = False
        context = multiprocessing.get_context("spawn")  # forking is unsafe once torch or FFmpeg has started threads
        reading_end, self._writing_end = context.Pipe(duplex=False)
        super().__init__(processes, context, _set_up_child, (reading_end, dict(environment or {})))

    def submit[R](self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        # This may start a process, which inherits the mask. Ctrl-C then cannot interrupt its start-up.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return super().submit(function, *args, **kwargs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def kill(self) -> None:
        """Ends the processes without waiting for their work."""
        self._writing_end.close()
        self.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _Running:
    job_number: int
    environment: Mapping[str, str]
    pool: ProcessPool


def run_jobs(
    jobs: Sequence[Callable[[], None]], environments: Sequence[Mapping[str, str]]
) -> Generator[tuple[int, UserError | None]]:
    """Runs each job in a new process, with one job at a time in each of the `environments`.

    Yields a job's number and its error, if any, as soon as it ends. Closing the generator kills the running jobs.
    """
    waiting = deque(enumerate(jobs))
    free = deque(environments)
    running: dict[Future[None], _Running] = {}
    try:
        while waiting or running:
            while waiting and free:
                number, job = waiting.popleft()
                environment = free.popleft()
                pool = ProcessPool(1, environment)
                running[pool.submit(job)] = _Running(number, environment, pool)
            # A killed process comes first: it is the cause if the others have lost their connection to it.
            for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=_was_killed, reverse=True):
                ended = running.pop(future)
                if future.exception():
                    ended.pool.kill()  # an orderly exit could wait for its peers
                else:
                    ended.pool.shutdown()
                free.append(ended.environment)
                yield ended.job_number, _user_error(future)
    finally:
        for job_in_progress in running.values():
            job_in_progress.pool.kill()


def _was_killed(future: Future[None]) -> bool:
    return isinstance(future.exception(), BrokenExecutor)


def _user_error(future: Future[None]) -> UserError | None:
    """Raises any other exception of the job."""
    if _was_killed(future):
        return UserError("its process was killed, perhaps for lack of memory")
    try:
        future.result()
    except UserError as error:
        return error
    return None


def _set_up_child(parent_pipe: Connection, environment: Mapping[str, str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(environment)
    threading.Thread(target=_exit_when_closed, args=[parent_pipe], daemon=True).start()


def _exit_when_closed(parent_pipe: Connection) -> None:
    with suppress(EOFError):
        parent_pipe.recv_bytes()
    os._exit(1)

"""A map over an executor, in which one bad item does not stop the others."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.progress import progress


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_executor(jobs: int) -> Executor:
    if jobs <= 1:
        return ThreadPoolExecutor(1)
    # Forking is unsafe once torch or FFmpeg has started threads.
    return ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), initializer=_serve_parent)


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], jobs: int, label: str, chunk: int = 1
) -> Iterator[R | UserError]:
    """Results in the order of `items`; the UserError that an item raises takes the place of its result.

    A worker takes `chunk` items at a time, and is started only if there is a whole chunk for it.
    """
    executor = local_executor(min(jobs, len(items) // chunk))
    try:
        yield from progress(executor.map(partial(_attempt, function), items, chunksize=chunk), len(items), label)
    except BrokenExecutor:
        raise UserError(f"{label}: a worker process died, perhaps for lack of memory: lower --nj") from None
    finally:
        executor.shutdown(cancel_futures=True)


def _attempt[T, R](function: Callable[[T], R], item: T) -> R | UserError:
    try:
        return function(item)
    except UserError as error:
        return error


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()

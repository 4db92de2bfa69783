"""A map over local processes or another executor, in which one bad item does not stop the others."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.progress import progress

type Workers = int | Executor  # so many local processes, or an executor that the caller keeps

_CRASHED = "its worker process crashed twice, on a damaged file or for lack of memory: check the file, or lower --nj"
_IN_FLIGHT = 4096


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], workers: Workers, label: str, chunk: int = 1
) -> Iterator[R | UserError]:
    """Results in the order of `items`. The UserError that an item raises, or one for a crash, takes its result's place.

    A worker takes `chunk` items at a time. A local one is started only if there is a whole chunk for it.
    """
    attempt = partial(_attempt, function)
    if isinstance(workers, int) and (workers := min(workers, len(items) // chunk)) <= 1:
        return progress((attempt([item])[0] for item in items), len(items), label)
    return progress(_spread(attempt, deque(batched(items, chunk)), workers), len(items), label)


def map_or_raise[T, R](
    function: Callable[[T], R], items: Sequence[T], workers: Workers, label: str, chunk: int = 1
) -> Iterator[R]:
    """For work that needs every item."""
    for result in parallel_map(function, items, workers, label, chunk):
        if isinstance(result, UserError):
            raise result
        yield result


def serve_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _attempt[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R | UserError]:
    results: list[R | UserError] = []
    for item in items:
        try:
            results.append(function(item))
        except UserError as error:
            results.append(error)
    return results


def _spread[T, R](
    attempt: Callable[[Sequence[T]], list[R]], chunks: deque[tuple[T, ...]], workers: Workers
) -> Iterator[R | UserError]:
    """A crash does not tell whose it was, so the first chunk that it cost is tried again, one item at a time."""
    while chunks:
        yield from _until_a_crash(attempt, chunks, workers)
        suspects = deque[tuple[T, ...]]((item,) for item in (chunks.popleft() if chunks else ()))
        while suspects:
            yield from _until_a_crash(attempt, suspects, 1 if isinstance(workers, int) else workers, at_once=1)
            if suspects:
                suspects.popleft()
                yield UserError(_CRASHED)


def _until_a_crash[T, R](
    attempt: Callable[[Sequence[T]], list[R]], chunks: deque[tuple[T, ...]], workers: Workers, at_once: int = _IN_FLIGHT
) -> Iterator[R]:
    """Takes each chunk off `chunks` once its results are there."""
    with _executor(workers) as executor:
        futures = deque[Future[list[R]]]()
        try:
            while chunks:
                futures.extend(executor.submit(attempt, chunk) for chunk in islice(chunks, len(futures), at_once))
                yield from futures.popleft().result()
                chunks.popleft()
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":  # Dask's
                raise
        finally:
            for future in futures:
                future.cancel()


@contextmanager
def _executor(workers: Workers) -> Iterator[Executor]:
    if not isinstance(workers, int):
        yield workers
        return
    # Forking is unsafe once torch or FFmpeg has started threads.
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=serve_parent)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)

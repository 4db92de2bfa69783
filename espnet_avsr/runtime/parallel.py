"""A map over local processes or another executor, in which one bad item does not stop the others."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.progress import progress

type Workers = int | Executor  # a number of local processes, or an executor that the caller owns

_CRASHED = "its worker process crashed twice, on a damaged file or for lack of memory: check the file, or lower --nj"
_MAX_SUBMITTED_CHUNKS = 4096


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], workers: Workers, label: str, chunk: int = 1
) -> Iterator[R | UserError]:
    """The results, in the order of `items`. An item that raises a UserError or crashes has an error as its result.

    A worker takes `chunk` items at a time. A local worker is started only if there is a whole chunk for it.
    """
    run_chunk = partial(_run_chunk, function)
    if isinstance(workers, int):
        workers = min(workers, len(items) // chunk)
        if workers <= 1:
            return progress((run_chunk([item])[0] for item in items), len(items), label)
    return progress(_map_with_retries(run_chunk, deque(batched(items, chunk)), workers), len(items), label)


def map_or_raise[T, R](
    function: Callable[[T], R], items: Sequence[T], workers: Workers, label: str, chunk: int = 1
) -> Iterator[R]:
    """`parallel_map` for work that needs every item: the first error is raised."""
    for result in parallel_map(function, items, workers, label, chunk):
        if isinstance(result, UserError):
            raise result
        yield result


def _run_chunk[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R | UserError]:
    results: list[R | UserError] = []
    for item in items:
        try:
            results.append(function(item))
        except UserError as error:
            results.append(error)
    return results


def _map_with_retries[T, R](
    run_chunk: Callable[[Sequence[T]], list[R]], chunks: deque[tuple[T, ...]], workers: Workers
) -> Iterator[R | UserError]:
    """A crash does not say which item caused it, so the first unfinished chunk is tried again, item by item."""
    one_worker = 1 if isinstance(workers, int) else workers
    while chunks:
        yield from _map_until_crash(run_chunk, chunks, workers, _MAX_SUBMITTED_CHUNKS)
        if not chunks:
            return
        single_items = deque[tuple[T, ...]]((item,) for item in chunks.popleft())
        while single_items:
            yield from _map_until_crash(run_chunk, single_items, one_worker, 1)
            if single_items:
                single_items.popleft()
                yield UserError(_CRASHED)


def _map_until_crash[T, R](
    run_chunk: Callable[[Sequence[T]], list[R]], chunks: deque[tuple[T, ...]], workers: Workers, max_submitted: int
) -> Iterator[R]:
    """Removes each chunk from `chunks` once its results have been yielded."""
    with _executor(workers) as executor:
        futures = deque[Future[list[R]]]()
        try:
            while chunks:
                for chunk in islice(chunks, len(futures), max_submitted):
                    futures.append(executor.submit(run_chunk, chunk))
                yield from futures.popleft().result()
                chunks.popleft()
        except Exception as error:
            is_crash = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"  # Dask's
            if not is_crash:
                raise
        finally:
            for future in futures:
                future.cancel()


@contextmanager
def _executor(workers: Workers) -> Iterator[Executor]:
    if not isinstance(workers, int):
        yield workers
        return
    from espnet_avsr.runtime.processes import ProcessPool

    pool = ProcessPool(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)  # waits for the items in progress, so that none leaves a partial file

"""Progress of long steps, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator

_SECONDS_BETWEEN_LINES = 20


def progress[T](items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yield `items` under a bar on a terminal; in a log, write a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        yield from track(items, f"  {escape(label)}", total, console=Console(stderr=True), transient=True)
        return
    started = reported = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - reported >= _SECONDS_BETWEEN_LINES and done < total:
            left = (now - started) / done * (total - done)
            print(f"  {label}: {done} of {total}, about {duration(left)} left", file=sys.stderr)
            reported = now


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

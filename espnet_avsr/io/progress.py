"""Showing the progress of long steps on standard error, and wording durations and counts for messages."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 20


@contextmanager
def meter(label: str, unit: str = "") -> Iterator[Callable[[float, float], None]]:
    """Gives a function `report(done, total)`. On a terminal it draws a bar; in a log it writes a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            task = bar.add_task(f"  {escape(label)}", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    started = time.monotonic()
    last_line = started

    def report(done: float, total: float) -> None:
        nonlocal last_line
        now = time.monotonic()
        if now - last_line >= _SECONDS_BETWEEN_LINES and 0 < done < total:
            left = (now - started) / done * (total - done)
            print(f"  {label}: {done:.0f} of {total:.0f}{unit}, about {duration(left)} left", file=sys.stderr)
            last_line = now

    yield report


def progress[T](items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yields `items`, and shows how many of them are done."""
    with meter(label) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done, total)


def duration(seconds: float) -> str:
    """In the smallest unit that keeps the number under 100."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 100 * 60 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    """Such as "1 word" or "2 words"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"

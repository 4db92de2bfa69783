"""Errors in a user's files and options."""

import difflib
from collections.abc import Iterable

USER_ERROR_STATUS = 2


class UserError(Exception):
    """A mistake in a file or an option. The message is one line: what, why, and the fix."""

    def __init__(self, message: str, kind: str = "unreadable") -> None:
        super().__init__(message)
        self.kind = kind  # the kind of problem that `corpus check` reports it as


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a mistyped word: the nearest known one, or else all of a short list."""
    known = sorted(known)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"; did you mean {nearest[0]}?"
    return f"; expected one of {', '.join(known)}" if len(known) <= 12 else ""


def first_line(error: BaseException) -> str:
    """A library's message, cut down to fit in ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]

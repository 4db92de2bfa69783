"""The `espnet-avsr` command."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from espnet_avsr.cli.parser import Parser, report
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError, suggestion
from espnet_avsr.runtime.startup import relax_garbage_collector
from espnet_avsr.runtime.threads import limit_spinning

COMMANDS = {
    "run": "run the recipe's stages, from videos to a results table",
    "data": "stage 1 alone, as local/data.sh calls it",
    "experiment": "train and test many systems, over seeds and noise, for one report",
    "corpus": "check, describe, import, anonymise and erase corpora",
    "transcribe": "turn sound or video files into text or captions",
    "serve": "answer transcription requests over HTTP, with OpenAI's API",
    "roi": "crop the lips from videos",
    "normalize": "normalise transcripts, from standard input to standard output",
    "score": "compare hypotheses with references",
    "compare": "test whether two systems differ, by a paired bootstrap",
    "punctuate": "train or apply a model that restores punctuation and capitals",
    "export": "write a model's CTC path as TorchScript, as ONNX or for Triton",
}


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    limit_spinning()
    if arguments is None:
        relax_garbage_collector()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        with _cleaning_up_on_sigterm():
            return _print_version() if "--version" in words else _dispatch([], COMMANDS, words)
    except UserError as error:
        report(error)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        report(UserError(f"{error.filename}: {error.strerror}" if error.filename else str(error)))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return USER_ERROR_STATUS


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """SIGTERM, as from a cluster's time limit, unwinds the program, so that its temporary files are removed."""
    if threading.current_thread() is not threading.main_thread():  # only that one may handle signals
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _print_version() -> int:
    from importlib.metadata import version

    print(f"espnet-avsr {version('espnet-avsr')} (espnet {version('espnet')}, torch {version('torch')})")
    return 0


def _dispatch(path: list[str], commands: dict[str, str], words: list[str]) -> int:
    """A command is a module of its name, which either has commands of its own or takes options."""
    name, *rest = words or ["--help"]
    if name in ("-h", "--help"):
        print(f"usage: {' '.join(['espnet-avsr', *path])} [--version] COMMAND [--help] ...\n")
        print("\n".join(f"  {command:<12}{summary}" for command, summary in commands.items()))
        return 0
    if name not in commands:
        raise UserError(f"there is no command {name}{suggestion(name, commands)}")
    command = import_module(".".join(["espnet_avsr.cli", *path, name]))
    if hasattr(command, "COMMANDS"):
        return _dispatch([*path, name], command.COMMANDS, rest)
    parser = Parser(" ".join(["espnet-avsr", *path, name]), commands[name])
    command.add_arguments(parser)
    return command.main(parser.parse(rest))

"""The option parser of every command, and checks that several commands share. A mistake is reported in one line."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import ROI_SIZE, ROI_SIZES
from espnet_avsr.runtime.device import DEVICE_HELP, parse_device
from espnet_avsr.runtime.parallel import cores


class Parser(argparse.ArgumentParser):
    def __init__(self, program: str, summary: str) -> None:
        super().__init__(program, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")

    def parse(self, words: list[str]) -> argparse.Namespace:
        """Parses the options, and checks that the folder of an `--out` option can be written, before any work."""
        args = self.parse_args(self._with_declared_names(words))
        if getattr(args, "out", None):
            require_writable(Path(args.out))
        return args

    def _with_declared_names(self, words: list[str]) -> list[str]:
        """--stop-stage and --stop_stage are one option."""
        known = {option.replace("_", "-"): option for option in self._option_string_actions}
        spelled: list[str] = []
        rest = iter(words)
        for word in rest:
            name, equals, value = word.partition("=")
            if word == "--":
                spelled += [word, *rest]
            elif not name.startswith("--"):
                spelled.append(word)
            elif (option := known.get(name.replace("_", "-"))) is None:
                raise UserError(
                    f"unknown option {name}{suggestion(name, known.values()) or f'; see {self.prog} --help'}"
                )
            elif option.endswith("_args") and not equals:  # its value starts with dashes, like an option
                spelled.append(f"{option}={next(rest, '')}")
            else:
                spelled.append(option + equals + value)
        return spelled

    def add_jobs(self) -> None:
        self.add_argument("--nj", type=at_least(1), default=cores(), help="processes (default: one for each core)")

    def add_device(self) -> None:
        self.add_argument("--device", type=parse_device, help=DEVICE_HELP)

    def add_roi_size(self, default: object = ROI_SIZE) -> None:
        usual = default or f"what the model takes, and at least {ROI_SIZE}"
        self.add_argument("--roi_size", type=_roi_size, default=default, help=f"a crop's side (default: {usual})")


def report(error: UserError) -> None:
    print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)


def absolute(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser().resolve()


def existing_file(text: str) -> Path:
    if not (path := absolute(text)).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return path


def at_least(lowest: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"expected a whole number of at least {lowest}, not '{text}'")
        return int(text)

    return convert


def require_writable(folder: Path) -> None:
    """Checks that files can be made in the folder, which need not exist yet. It leaves nothing behind."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise UserError(f"cannot write to {shown(folder)}: {shown(existing)} is not a folder; give another --out")
    try:
        # Only a real attempt is sure: permissions do not show a read-only disk or a network share's rules.
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UserError(f"cannot write to {shown(folder)}: {error.strerror}; give another --out") from None


def require_unused(folder: Path) -> None:
    """For a command that makes a whole folder, beside its final place: it must replace nobody's files."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir()) or folder == Path.cwd()):
        raise UserError(f"{shown(folder)} is there already: delete it, or give another --out")
    require_writable(folder.parent)


def outputs_for(inputs: list[Path], folder: Path, suffix: str) -> dict[Path, Path]:
    """`folder/<stem><suffix>` for each input. A file that is given twice is taken once."""
    pairs = [(path, folder / f"{path.stem}{suffix}") for path in inputs]
    require_distinct_outputs(pairs)
    input_of = {output: path for path, output in pairs}
    return {path: output for output, path in input_of.items()}


def require_distinct_outputs(pairs: Sequence[tuple[Path, Path]]) -> None:
    """Takes (input, output) pairs. No output may replace an input, or another input's output."""
    inputs = {os.path.realpath(path) for path, _ in pairs}
    first_input_of: dict[Path, Path] = {}
    for path, output in pairs:
        if os.path.realpath(output) in inputs:
            raise UserError(f"{shown(output)} is an input and would be overwritten: give another --out")
        other = first_input_of.setdefault(output, path)
        if os.path.realpath(other) != os.path.realpath(path):
            raise UserError(f"{other} and {path} would both become {shown(output)}: give each its own --out")


def _roi_size(text: str) -> int:
    if not text.isdecimal() or int(text) not in ROI_SIZES:
        raise argparse.ArgumentTypeError(f"expected an even number from {ROI_SIZES[0]} to {ROI_SIZES[-1]}")
    return int(text)

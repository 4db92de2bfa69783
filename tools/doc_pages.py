"""Finding the shell commands of the docs, and the list of those that are not run."""

import contextlib
import io
import re
import shlex
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.errors import UserError

ROOT = Path(__file__).resolve().parents[1]

# A command that holds one of these is not run, for this reason. Its options are still checked.
NOT_RUN = {
    "tools/test.sh": "it is the test suite",
    "python tools/": "a benchmark or check that takes many minutes",
    "sudo apt-get": "it needs root",
    "pip install": "it downloads gigabytes",
    "~/avsr": "it writes to the home folder",
    "--lang rukk": "it downloads the published model, of several gigabytes",
    "call.wav --model DIR": "it needs a copy of the published model",
    "train_ctc_dual.yaml": "it needs two large pretrained models and a GPU",
    "train_lips_ctc": "it starts from the published model, and needs a GPU",
    "experiments/paper.yaml": "it needs a GPU",
    "experiments/small.yaml": "it trains thirty models",
    "punctuate train": "it downloads a large text model",
    "--model punctuation": "it needs the model of punctuate train",
    "--punctuation punctuation": "it needs the model of punctuate train",
    "--scheduler": "it needs a Dask cluster or Slurm",
    "espnet-avsr serve": "it runs until it is stopped; the tests start a server",
    "curl ": "it needs a running server",
    "vsr_trlrs3_base.pth": "it needs auto_avsr's weights",
    "--model OWNER/NAME": "it needs a model that the reader has published",
    "hf upload": "it publishes a model",
}

# The configs that commands may train with, each with the shipped config that stands in for it.
STAND_IN_CONFIGS = {
    "conf/train_avsr.yaml": "train_small.yaml",
    "conf/tuning/train_small.yaml": "train_small.yaml",
    "conf/tuning/train_small_audio_only.yaml": "train_small_audio_only.yaml",
}

_PROGRAMS = {"espnet-avsr", "./run.sh", "tools/install.sh", ".", "echo", "sctk"}
_SHELL_BLOCK = re.compile(r"^ *```(?:sh|bash|shell|console)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_OPTIONAL = re.compile(r" \[[^\[\]]*\]")
_ALTERNATIVES = re.compile(r"(?<=\w)(?:\|[\w.]+)+")


@dataclass(frozen=True)
class Command:
    page: Path
    number: int
    line: str

    def __str__(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.number}: {self.line}"

    @property
    def reason_not_run(self) -> str | None:
        if self.line.startswith("--"):
            return "these are options to add to ./run.sh"
        return next((reason for pattern, reason in NOT_RUN.items() if pattern in self.line), None)

    @property
    def plain(self) -> str:
        """A usage line without its optional parts, and with the first of any alternatives."""
        return _ALTERNATIVES.sub("", _OPTIONAL.sub("", self.line)).replace("...", "")

    def problem(self) -> str | None:
        """What can be seen without running it: an unknown program, config, command or option."""
        config = re.search(r"--asr_config (\S+)", self.line)
        if config and config[1] not in STAND_IN_CONFIGS and not self.reason_not_run:
            return f"there is no stand-in for {config[1]}: add one, or give a reason in NOT_RUN"
        for part in re.split(r" (?:&&|\|) ", self.plain):
            program, *words = shlex.split(part)
            if program.startswith("--"):
                program = "./run.sh"
            if program not in _PROGRAMS and not self.reason_not_run:
                return f"there is no stand-in for {program}: add one, or give a reason in NOT_RUN"
            if program in ("espnet-avsr", "./run.sh"):
                options = re.findall(r"(?<![^ \[])--[\w-]+", re.sub(r'"[^"]*"', "", self.line))
                if problem := _unknown_option(["run"] if program == "./run.sh" else words, options):
                    return problem
        return None


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def commands_of(page: Path) -> list[Command]:
    text = page.read_text("utf-8")
    commands = []
    for block in _SHELL_BLOCK.finditer(text):
        for match in re.finditer(r"(?:.*\\\n)*.+", block[1]):
            line = re.sub(r"(?:^|\s)#.*", "", match[0].replace("\\\n", " "))
            if words := line.removeprefix("$ ").split():
                number = text.count("\n", 0, block.start(1) + match.start()) + 1
                commands.append(Command(page, number, " ".join(words)))
    return commands


def _unknown_option(words: list[str], options: list[str]) -> str | None:
    if words[0].startswith("--"):
        return None
    try:
        module = import_module(f"espnet_avsr.cli.{words[0]}")
        if hasattr(module, "COMMANDS"):
            module = import_module(f"{module.__name__}.{words[1]}")
    except ModuleNotFoundError as error:
        return f"there is no such command: {error}"
    parser = Parser("espnet-avsr", "a command of the docs")
    module.add_arguments(parser)
    for option in options:
        try:
            with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
                parser.parse(["--help", option])
        except UserError as error:
            return str(error)
    return None

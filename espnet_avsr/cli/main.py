"""The `espnet-avsr` command."""

import os
import sys
from importlib import import_module

from espnet_avsr.cli.parser import Parser, report
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError, suggestion

COMMANDS = {
    "run": "run the recipe's stages, from videos to a results table",
    "data": "stage 1 alone, as local/data.sh calls it",
    "transcribe": "turn short sound or video files into text",
    "roi": "crop the lips from videos",
    "normalize": "normalise transcripts, from standard input to standard output",
    "score": "compare hypotheses with references",
}


def main(arguments: list[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: espnet-avsr COMMAND [--help] ...\n\nKazakh audio-visual speech recognition.\n")
        print("\n".join(f"  {command:<12}{summary}" for command, summary in COMMANDS.items()))
        return 0
    try:
        if name not in COMMANDS:
            raise UserError(f"there is no command {name}{suggestion(name, COMMANDS)}")
        command = import_module(f"espnet_avsr.cli.{name}")
        parser = Parser(f"espnet-avsr {name}", COMMANDS[name])
        command.add_arguments(parser)
        return command.main(parser.parse(rest))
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

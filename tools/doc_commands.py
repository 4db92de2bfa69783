"""Runs the shell commands of README.md and docs/ on tiny stand-in inputs.

python tools/doc_commands.py [PAGE ...] [--list] [--keep FOLDER]

Each page starts in a fresh work folder, and its commands run in order. The exit status is 1 if a command fails, or if
it can be neither run nor found in the list of those that are not run.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from doc_pages import NOT_RUN, ROOT, Command, commands_of, pages
from doc_stand_ins import StandIns

_SHOWN_LINES = 15  # of the output of a command that fails


def problem_of_running(command: Command, stand_ins: StandIns) -> str | None:
    line = stand_ins.completed(command)
    script = f'. "{ROOT}/path.sh"; set -o pipefail; {line}'
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=stand_ins.work,
        input="y\n",  # for a command that asks first
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    with (stand_ins.folder / "log.txt").open("a", encoding="utf-8") as log:
        log.write(f"\n$ {line}\n{done.stdout}")
    last_lines = "\n".join(done.stdout.splitlines()[-_SHOWN_LINES:])
    return f"exit status {done.returncode} from {line}\n{last_lines}" if done.returncode else None


def check_page(page: Path, stand_ins: StandIns | None) -> int:
    """Prints a line for each command, and returns how many failed. With no `stand_ins`, nothing is run."""
    commands = commands_of(page)
    if stand_ins and any(not command.reason_not_run for command in commands):
        stand_ins.start_page(page)
    failures = 0
    for command in commands:
        problem = command.problem()
        if not problem and stand_ins and not command.reason_not_run:
            problem = problem_of_running(command, stand_ins)
        if problem:
            failures += 1
            print(f"FAILED   {command}\n{problem}", flush=True)
        elif command.reason_not_run:
            print(f"not run  {command}  ({command.reason_not_run})", flush=True)
        else:
            print(f"{'ok' if stand_ins else 'to run':9}{command}", flush=True)
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", metavar="PAGE", type=Path, nargs="*", help="default: all")
    parser.add_argument("--list", action="store_true", help="only check that each command is known, and its options")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="keep the stand-ins and log.txt here, to use again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stand_ins = None if args.list else StandIns((args.keep or Path(scratch)).resolve())
        failures = sum(check_page(page.resolve(), stand_ins) for page in args.pages or pages())
    lines = [command.line for page in pages() for command in commands_of(page)]
    for pattern in NOT_RUN:
        if not any(pattern in line for line in lines):
            failures += 1
            print(f"FAILED   no command has '{pattern}' any more: remove it from NOT_RUN")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

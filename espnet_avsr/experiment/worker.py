"""A run in a process of its own, since training seeds the global generators and starts processes.

The process gets its plan on standard input, and lives for as long as that stays open.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.run import run_stages

OWN_STAGES = [11, 12, 13]
_running: set["subprocess.Popen[bytes]"] = set()


def run_apart(plan: Plan, log: Path, folder: Path, environment: Mapping[str, str]) -> None:
    """`folder` is where the user's relative paths start."""
    log.parent.mkdir(parents=True, exist_ok=True)
    command, env = [sys.executable, "-m", "espnet_avsr.experiment.worker"], {**os.environ, **environment}
    with (
        log.open("ab") as out,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=out, env=env) as child,
    ):
        assert child.stdin
        _running.add(child)
        pickle.dump((replace(plan), folder), child.stdin)
        child.stdin.flush()
        status = child.wait()
        _running.discard(child)
    if status:
        last = read_text(log).strip().rpartition("\n")[2].removeprefix("error: ")
        raise UserError(f"{'it was killed, perhaps for lack of memory' if status < 0 else last} (see {shown(log)})")


def stop_all() -> None:
    for child in list(_running):
        child.kill()


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _serve() -> None:
    plan, folder = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_follow_parent, daemon=True).start()
    os.chdir(folder)
    try:
        plan.asr_dir.mkdir(exist_ok=True)
        with FileLock(plan.asr_dir / ".lock"):  # two systems may share a model, and a cluster may repeat a run
            run_stages(plan, OWN_STAGES)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(USER_ERROR_STATUS)


if __name__ == "__main__":
    _serve()

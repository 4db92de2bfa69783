"""One run of a study. Its parent sends the plan on standard input, and it lives for as long as that stays open."""

import os
import pickle
import sys
import threading

from filelock import FileLock

from espnet_avsr.experiment.study import OWN_STAGES
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.recipe.run import run_stages


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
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

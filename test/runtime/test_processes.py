import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from espnet_avsr.runtime.processes import run_jobs
from espnet_avsr.runtime.ranks import launched

# Two ranks of a Slurm step, of which rank 0 is blocked for good.
RANK = """
import os, sys, time
from pathlib import Path
from espnet_avsr.runtime import ranks
ranks._HEARTBEAT_SECONDS, ranks._MAX_SILENCE_SECONDS = 0.1, float(sys.argv[2])
with ranks.launched().together(Path.cwd()):
    time.sleep(1000) if ranks.launched().rank == 0 else exec(sys.argv[1])
"""


def job(code):
    return partial(exec, f"import os, pathlib, time; from espnet_avsr import UserError; {code}", {})


def test_each_job_gets_a_new_process_in_one_of_the_environments(tmp_path):
    jobs = [job(f"pathlib.Path({str(tmp_path)!r}, str(os.getpid())).write_text(os.environ['PLACE'])")] * 3
    assert dict(run_jobs(jobs, [{"PLACE": "a"}, {"PLACE": "b"}])) == {0: None, 1: None, 2: None}
    assert "".join(sorted(file.read_text() for file in tmp_path.iterdir())) in ("aab", "abb")


@pytest.mark.parametrize(("code", "message"), [("raise UserError('no room')", "no room"), ("os._exit(9)", "killed")])
def test_a_failed_job_is_reported_at_once_and_closing_ends_the_others(code, message):
    before = set(psutil.Process().children())
    with closing(run_jobs([partial(time.sleep, 1000), job(code)], [{}, {}])) as outcomes:
        number, error = next(outcomes)
    assert number == 1 and message in str(error)
    started = set(psutil.Process().children()) - before
    assert [child for child in started if "resource_tracker" not in child.cmdline()[-1]] == []


def test_a_daemon_process_such_as_a_dask_worker_can_run_jobs():
    code = "from espnet_avsr.runtime.processes import run_jobs; assert list(run_jobs([dict], [{}])) == [(0, None)]"
    worker = multiprocessing.get_context("spawn").Process(target=job(code), daemon=True)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def slurm_step(rank):
    place = {"PROCID": rank, "LOCALID": rank, "STEP_NUM_TASKS": 2, "STEP_NUM_NODES": 1}
    return {f"SLURM_{name}": str(value) for name, value in place.items()}


@pytest.mark.parametrize(
    ("fault", "patience", "message"),
    [("raise OSError('no room')", "300", "rank 1 failed: no room"), ("os._exit(9)", "1", "rank 1 does not answer")],
)
def test_a_failed_rank_ends_the_rank_that_waits_for_it(fault, patience, message, tmp_path):
    command = [sys.executable, "-c", RANK, fault, patience]
    ranks = [
        subprocess.Popen(command, env=os.environ | slurm_step(rank), cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        for rank in (0, 1)
    ]
    errors = [rank.communicate(timeout=200)[1] for rank in ranks]
    assert (ranks[0].returncode, errors[0].startswith(f"error: {message}")) == (2, True)


def test_a_shell_of_srun_is_one_process_however_many_tasks_it_has(monkeypatch):
    for name, value in slurm_step(0).items():
        monkeypatch.setenv(name, value)
    assert launched.__wrapped__().processes == 2
    monkeypatch.setenv("SLURM_PTY_PORT", "1")
    assert launched.__wrapped__() is None

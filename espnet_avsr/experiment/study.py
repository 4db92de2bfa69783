"""Running a study: the shared stages once, then stages 11 to 13 for each system and seed."""

import os
import pickle
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown
from espnet_avsr.io.parallel import cores, parallel_map
from espnet_avsr.recipe.lm_stages import has_ngram
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.run import check_configs, connected, run_stages
from espnet_avsr.recipe.score_stage import write_tables

OWN_STAGES = [11, 12, 13]


@dataclass(frozen=True)
class Run:
    system: str
    seed: int
    plan: Plan
    log: Path

    def __str__(self) -> str:
        return f"{self.system}, seed {self.seed}"


def run_study(runs: list[Run], at_once: int) -> dict[str, UserError]:
    """Returns why each run that failed did so. The caller holds the work folder's lock."""
    systems = {run.system: run.plan for run in reversed(runs)}
    for plan in reversed(systems.values()):  # on copies, which do not keep the model that they build
        check_configs(replace(plan), [7, 10, *OWN_STAGES])
    with connected(first := replace(runs[0].plan)):
        run_stages(first, range(1, 5))
        for name, plan in reversed(systems.items()):
            print(f"\n{name}", flush=True)
            stages = [5, *[6, 7, 8] * plan.run.use_lm, *[9] * has_ngram(plan), 10]
            run_stages(replace(plan, cluster=first.cluster), stages)
        failed = {}
        if first.cluster or at_once > 1:
            print(f"\nEach run's output goes to {shown(runs[0].log.parent)}", flush=True)
        with ThreadPoolExecutor(at_once) as threads:
            if first.cluster:
                results = parallel_map(partial(_apart, folder=Path.cwd()), runs, first.cluster, "runs")
            elif at_once > 1:
                results = parallel_map(
                    partial(_apart, folder=Path.cwd(), shares=_shares(at_once, first.run.ngpu)), runs, threads, "runs"
                )
            else:
                results = parallel_map(_here, runs, 1, "runs")
            for number, (run, error) in enumerate(zip(runs, results, strict=True), 1):
                print(f"Run {number} of {len(runs)} ({run}): {f'failed: {error}' if error else 'done'}", flush=True)
                if error:
                    failed[str(run)] = error
                else:
                    write_tables(run.plan)
    return failed


def _here(run: Run) -> None:
    print(f"\n{run}", flush=True)
    run_stages(replace(run.plan), OWN_STAGES)


def _shares(count: int, ngpu: int | None) -> "queue.SimpleQueue[dict[str, str]]":
    """The environment of each of `count` runs at once: its part of the cores, and one of the GPUs."""
    from espnet_avsr.model.device import gpus_to_use

    gpus, shares = gpus_to_use(ngpu), queue.SimpleQueue[dict[str, str]]()
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    for number in range(count):
        own = {"CUDA_VISIBLE_DEVICES": names[number % gpus]} if gpus else {}
        shares.put({"OMP_NUM_THREADS": str(max(1, cores() // count)), **own})
    return shares


def _apart(run: Run, folder: Path, shares: "queue.SimpleQueue[dict[str, str]] | None" = None) -> None:
    """In a process of its own, since training seeds the global generators and starts processes.

    `folder` is where the user's relative paths start.
    """
    share, plan = shares.get() if shares else {}, replace(run.plan)
    if "CUDA_VISIBLE_DEVICES" in share:
        plan.run = replace(plan.run, ngpu=1)
    log = run.log
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "espnet_avsr.experiment.worker"]
    try:
        with (
            log.open("ab") as out,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=out, env=os.environ | share) as child,
        ):
            assert child.stdin
            pickle.dump((plan, folder), child.stdin)
            child.stdin.flush()
            status = child.wait()
    finally:
        if shares:
            shares.put(share)
    if status:
        raise UserError(f"{read_text(log).strip().rpartition('\n')[2].removeprefix('error: ')} (see {shown(log)})")

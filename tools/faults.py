"""Kills the recipe with SIGKILL at random moments, runs the same command again, and checks that nothing was lost.

python tools/faults.py [--kills 30] [--seed 0] [--jobs N]

Every stage is on, on a small synthetic corpus. One kill in five falls while a checkpoint is being written.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle, pairwise
from pathlib import Path

import psutil

from espnet_avsr.corpus.demo.generate import generate
from espnet_avsr.recipe.options import LAST_STAGE
from espnet_avsr.runtime.parallel import cores

_EPOCHS = 4
_OPTIONS = {
    "stop_stage": LAST_STAGE,
    "nj": 2,
    "ngpu": 0,
    "speed_perturb_factors": "1.0 1.1",
    "use_lm": "true",
    "lm_args": "--use_matplotlib false --max_epoch 3 --lm_conf unit=32",
    "use_ngram": "true",
    "asr_config": "train_small",
    "asr_args": f"--use_matplotlib false --max_epoch {_EPOCHS}",
    "inference_config": "decode_avsr",
    "inference_args": "--beam_size 2",
    "test_sets": "test test_babble_0dB",
}
_LONG_STAGES = [3, 11]  # the first kills fall in these
_SECONDS_TO_EXIT = 5  # for the processes that a killed run had started


@dataclass(frozen=True)
class Moment:
    """When to kill a run: after this share of a stage or, with no stage, while that epoch's checkpoint is written."""

    stage: int | None
    share: float


@dataclass(frozen=True)
class Undisturbed:
    """A run that was not killed, to compare with."""

    corpus: Path
    seconds: dict[int, float]  # of each stage
    outputs: dict[str, bytes]


def start(corpus: Path, work: Path) -> "subprocess.Popen[str]":
    options = {"corpus": corpus, "workdir": work, **_OPTIONS}
    command = [sys.executable, "-m", "espnet_avsr", "run", *(f"--{name}={value}" for name, value in options.items())]
    env = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env)


def outputs_of(work: Path) -> dict[str, bytes]:
    """The hypotheses with their scores, the n-gram, and the packed weights."""
    files = [
        file
        for pattern in ("asr_*/decode*/test*/text", "asr_*/decode*/test*/score", "ngram/lm.arpa")
        for file in work.glob(f"exp/{pattern}")
    ]
    with zipfile.ZipFile(next(work.glob("exp/asr_*/[!.]*.zip"))) as pack:
        weights = {name: pack.read(name) for name in pack.namelist() if name.endswith("model.safetensors")}
    return {str(file.relative_to(work)): file.read_bytes() for file in files} | weights


def run_undisturbed(scratch: Path) -> Undisturbed:
    corpus = scratch / "corpus"
    generate(corpus, 1, speakers=5, clips=4)
    with start(corpus, scratch / "whole") as run:
        lines = [(line, time.monotonic()) for line in run.stdout or ()]
    if run.returncode:
        sys.exit("".join(line for line, _ in lines))
    starts = [moment for line, moment in lines if line.startswith("Stage ")]
    seconds = {stage: end - begin for stage, (begin, end) in enumerate(pairwise([*starts, lines[-1][1]]), 1)}
    return Undisturbed(corpus, seconds, outputs_of(scratch / "whole"))


def kill(
    run: "subprocess.Popen[str]", work: Path, moment: Moment, whole: Undisturbed
) -> tuple[str, list[psutil.Process]]:
    """Returns what it had printed, and the processes that it had started."""
    printed = ""
    cue = f"Stage {moment.stage}:" if moment.stage else f"  epoch {1 + int(_EPOCHS * moment.share)}/{_EPOCHS}"
    for line in run.stdout or ():
        printed += line
        if line.startswith(cue):
            break
    children = psutil.Process(run.pid).children(recursive=True)
    if moment.stage:
        time.sleep(moment.share * whole.seconds[moment.stage])
        children = psutil.Process(run.pid).children(recursive=True)
    else:  # an epoch's line comes just before its checkpoint
        checkpoint = next(work.glob("exp/asr_train_*")) / "checkpoint.pth"
        while not checkpoint.exists() and run.poll() is None:
            pass
    run.kill()
    return printed + run.communicate()[0], children


def trial(whole: Undisturbed, moment: Moment) -> tuple[str, list[str]]:
    """Where the kill fell, and what went wrong."""
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        printed, children = kill(start(whole.corpus, work), work, moment, whole)
        faults = []
        if any(map(_is_alive, psutil.wait_procs(children, _SECONDS_TO_EXIT)[1])):
            faults.append("a process outlived it")
        where = f"stage {re.findall(r'^Stage (\d+)', printed, re.MULTILINE)[-1]}"
        if any(not zipfile.is_zipfile(file) for file in work.glob("exp/*/*.pth") if not file.is_symlink()):
            where += ", a checkpoint half written"
        clips = {file: file.stat().st_mtime_ns for file in work.glob("dump/clips/*/[!.]*")}
        with start(whole.corpus, work) as again:
            output = again.communicate()[0]
        if again.returncode:
            return where, [f"it did not finish: {output.strip().rpartition('\n')[2]}"]
        if any(file.stat().st_mtime_ns != written_at for file, written_at in clips.items()):
            faults.append("a stored clip was made again")
        epochs = [set(re.findall(r"^  epoch (\d+/\d+):", text, re.MULTILINE)) for text in (printed, output)]
        if len(epochs[0] & epochs[1]) > 1:
            faults.append("more than an epoch was lost")
        if outputs_of(work) != whole.outputs:
            faults.append("its results differ")
        return where, faults


def _is_alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"kills": 30, "seed": 0, "jobs": cores()}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    other_stages = [stage for stage in range(1, LAST_STAGE + 1) if stage not in _LONG_STAGES]
    stages = cycle([*_LONG_STAGES, *rng.sample(other_stages, len(other_stages))])
    moments = [Moment(next(stages) if number % 5 else None, rng.random()) for number in range(args.kills)]
    failed = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as threads:
        for number, (where, faults) in enumerate(
            threads.map(partial(trial, run_undisturbed(Path(scratch))), moments), 1
        ):
            print(f"kill {number}, in {where}: {'; '.join(faults) or 'recovered'}", flush=True)
            failed += bool(faults)
    print(f"{args.kills - failed} of {args.kills} recovered with the same results")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())

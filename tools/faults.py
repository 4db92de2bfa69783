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

_QUICK = "--use_matplotlib false --max_epoch"
_OPTIONS = ["--stop_stage", "14", "--nj", "2", "--speed_perturb_factors", "1.0 1.1", "--ngpu", "0"]
_OPTIONS += ["--use_lm", "true", "--lm_args", f"{_QUICK} 3 --lm_conf unit=32", "--use_ngram", "true"]
_OPTIONS += ["--asr_config", "train_small", "--asr_args", f"{_QUICK} 4", "--inference_config", "decode_avsr"]
_OPTIONS += ["--test_sets", "test test_babble_0dB", "--inference_args", "--beam_size 2"]
_CHECKPOINT = 0  # in place of a stage


@dataclass(frozen=True)
class Undisturbed:
    corpus: Path
    seconds: dict[int, float]  # of each stage
    outputs: dict[str, bytes]


def start(corpus: Path, work: Path) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "espnet_avsr", "run", "--corpus", str(corpus), "--workdir", str(work), *_OPTIONS]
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


def undisturbed(scratch: Path) -> Undisturbed:
    generate(corpus := scratch / "corpus", 1, speakers=5, clips=4)
    with start(corpus, scratch / "whole") as run:
        lines = [(line, time.monotonic()) for line in run.stdout or ()]
    if run.returncode:
        sys.exit("".join(line for line, _ in lines))
    starts = [moment for line, moment in lines if line.startswith("Stage ")]
    seconds = {stage: end - begin for stage, (begin, end) in enumerate(pairwise([*starts, lines[-1][1]]), 1)}
    return Undisturbed(corpus, seconds, outputs_of(scratch / "whole"))


def kill(
    run: "subprocess.Popen[str]", work: Path, stage: int, share: float, whole: Undisturbed
) -> tuple[str, list[psutil.Process]]:
    """Returns what it had printed, and the processes that it had started."""
    printed, cue = "", f"Stage {stage}:" if stage else f"  epoch {1 + int(4 * share)}/4"
    for line in run.stdout or ():
        printed += line
        if line.startswith(cue):
            break
    children = psutil.Process(run.pid).children(recursive=True)
    if stage:
        time.sleep(share * whole.seconds[stage])
        children = psutil.Process(run.pid).children(recursive=True)
    else:  # an epoch's line comes just before its checkpoint
        checkpoint = next(work.glob("exp/asr_train_*")) / "checkpoint.pth"
        while not checkpoint.exists() and run.poll() is None:
            pass
    run.kill()
    return printed + run.communicate()[0], children


def trial(whole: Undisturbed, plan: tuple[int, float]) -> tuple[str, list[str]]:
    """Where the kill fell, and what went wrong."""
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        printed, children = kill(start(whole.corpus, work), work, *plan, whole)
        faults = ["a process outlived it"] * any(map(_lives, psutil.wait_procs(children, 5)[1]))
        torn = any(not zipfile.is_zipfile(file) for file in work.glob("exp/*/*.pth") if not file.is_symlink())
        where = f"stage {re.findall(r'^Stage (\d+)', printed, re.MULTILINE)[-1]}{', a checkpoint half written' * torn}"
        clips = {file: file.stat().st_mtime_ns for file in work.glob("dump/clips/*/[!.]*")}
        with start(whole.corpus, work) as again:
            output = again.communicate()[0]
        if again.returncode:
            return where, [f"it did not finish: {output.strip().rpartition('\n')[2]}"]
        faults += ["a stored clip was made again"] * any(file.stat().st_mtime_ns != at for file, at in clips.items())
        epochs = [set(re.findall(r"^  epoch (\d+/\d+):", text, re.MULTILINE)) for text in (printed, output)]
        faults += ["more than an epoch was lost"] * (len(epochs[0] & epochs[1]) > 1)
        return where, faults + ["its results differ"] * (outputs_of(work) != whole.outputs)


def _lives(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"kills": 30, "seed": 0, "jobs": cores()}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args, failed = parser.parse_args(), 0
    rng = random.Random(args.seed)
    stages = cycle([3, 11, *rng.sample([n for n in range(1, LAST_STAGE + 1) if n not in (3, 11)], LAST_STAGE - 2)])
    plans = [(next(stages) if number % 5 else _CHECKPOINT, rng.random()) for number in range(args.kills)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as threads:
        for number, (where, faults) in enumerate(threads.map(partial(trial, undisturbed(Path(scratch))), plans), 1):
            print(f"kill {number}, in {where}: {'; '.join(faults) or 'recovered'}", flush=True)
            failed += bool(faults)
    print(f"{args.kills - failed} of {args.kills} recovered with the same results")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())

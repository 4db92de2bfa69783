"""How much slower training and `transcribe` are on two cores beside one busy process. Needs an idle Linux machine.

Three threads then share two cores, so a fair share makes them 1.5 times as slow.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import mean
from time import perf_counter

from bench_setup import Row, command, data_folder, grid_sample

_FAIR_SLOWDOWN = 1.5
_OPENMP_DEFAULT = {"GOMP_SPINCOUNT": "300000"}
_EPOCHS = 9
_FILES = 21


def measure(scratch: Path) -> Iterator[Row]:
    recipe = ["run", "--workdir", str(scratch), "--asr_config", "train_small", "--ngpu", "0"]
    command(*recipe, *grid_sample(scratch / "grid", 20), "--stop_stage", 5)
    training = [*recipe, "--stage", "11", "--asr_args", f"--max_epoch {_EPOCHS} --use_matplotlib false", "--asr_tag"]
    files = [str(file) for file in sorted((data_folder() / "grid" / "s1").iterdir())[:_FILES]]
    transcribing = ["transcribe", *files, "--model", "facebook/wav2vec2-base-960h", "--lang", "en"]
    transcribing += ["--inference_args", "--batch_size 1"]  # so that each clip's line is printed at once
    for name, environment in {"ours": {}, "OpenMP's default": _OPENMP_DEFAULT}.items():
        epochs = _seconds_per_step([*training, str(len(environment))], "  epoch", _EPOCHS, environment)
        clips = _seconds_per_step(transcribing, str(data_folder()), _FILES, environment)
        for work, (alone, shared) in {"an epoch": epochs, "a clip in `transcribe`": clips}.items():
            measured = f"{shared / alone:.2f}× as long ({shared:.3g} against {alone:.3g} s)"
            if environment:
                yield Row(f"{work}, {name}", measured)
            else:
                yield Row(f"{work}, {name}", measured, f"{_FAIR_SLOWDOWN}×", shared / alone <= _FAIR_SLOWDOWN)


def _seconds_per_step(words: list[str], cue: str, steps: int, environment: dict[str, str]) -> tuple[float, float]:
    """The mean time between lines that start with `cue`: in the first half alone, and then beside a busy process."""
    on_two_cores = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2])), sys.executable]
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    moments: list[float] = []
    with ExitStack() as stack:
        run = subprocess.Popen(
            [*on_two_cores, "-m", "espnet_avsr", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=inherited | environment,
        )
        stack.enter_context(run)
        stack.callback(run.kill)
        for line in run.stdout or ():
            if not line.startswith(cue):
                continue
            moments.append(perf_counter())
            if len(moments) == steps // 2 + 1:
                busy = stack.enter_context(subprocess.Popen([*on_two_cores, "-c", "while True: pass"]))
                stack.callback(busy.kill)
            if len(moments) == steps:
                break
        else:
            sys.exit(f"espnet-avsr {words[0]} ended early")
    seconds = [end - start for start, end in pairwise(moments)]
    return mean(seconds[: steps // 2]), mean(seconds[steps // 2 :])

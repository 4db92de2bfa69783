import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch
from tiny import QUICK, ROOT, SMALL, TINY

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.nn.hybrid import HybridNetwork
from espnet_avsr.runtime.parallel import parallel_map

RUN = [sys.executable, "-m", "espnet_avsr", "run"]


def test_kills_at_random_moments():
    done = subprocess.run([sys.executable, ROOT / "tools/faults.py", "--kills", "2"], capture_output=True, text=True)
    assert "2 of 2 recovered" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("cue", ["Stage 3", "  epoch 1/"])
def test_ctrl_c_is_one_line_and_leaves_no_process(cue, tiny_corpus, tmp_path):
    options = ["--corpus", tiny_corpus, *SMALL, "--nj", "2", "--asr_args", f"--num_workers 1 {QUICK} 50"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    output["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen([*RUN, *options], cwd=tmp_path, start_new_session=True, **output) as run:
        next(line for line in run.stdout if line.startswith(cue))
        while len(children := psutil.Process(run.pid).children(recursive=True)) < (3 if "Stage" in cue else 1):
            time.sleep(0.005)
        os.killpg(run.pid, signal.SIGINT)
        rest = [line for line in run.stdout.read().splitlines() if not line.startswith("  epoch")]
    assert (run.returncode, rest) == (130, ["interrupted"])
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 5)[1])


@pytest.mark.parametrize("megabytes", ["0.3", "12"])  # full while cropping, and while writing a checkpoint
def test_a_full_disk_is_one_line_and_the_run_then_finishes(megabytes, tiny_corpus, model, tmp_path):
    private = ["unshare", "--map-root-user", "--mount", "bash", "-c"]
    mount = f"mount -t tmpfs -o size={int(float(megabytes) * 1024)}k none disk"
    (tmp_path / "disk").mkdir()
    if sys.platform != "linux" or subprocess.run([*private, mount], cwd=tmp_path).returncode:
        pytest.skip("no small file system can be mounted here")
    script = f'{mount}; "$@" 2>full; mount -o remount,size=500m disk; "$@" && cp disk/exp/*/decode*/test/score .'
    subprocess.run(
        [*private, script, "-", *RUN, "--workdir", "disk", "--corpus", tiny_corpus, *TINY], cwd=tmp_path, check=True
    )
    (line,) = [line for line in (tmp_path / "full").read_text().splitlines() if not line.startswith("  epoch")]
    assert line.startswith("error: disk/") and "the disk is full" in line
    assert (tmp_path / "score").read_text() == next(model.glob("decode*/test/score")).read_text()


def test_a_worker_that_crashes_on_one_item_costs_that_item_alone():
    results = list(parallel_map(eval, ["1", "2", "__import__('os').abort()", "4", "5", "6", "7", "8"], 2, "", chunk=2))
    assert [result for result in results if not isinstance(result, UserError)] == [1, 2, 4, 5, 6, 7, 8]
    assert "crashed" in str(results[2])


@pytest.mark.parametrize("table", ["wav.scp", "video.scp"])
def test_a_damaged_stored_clip_is_named_and_then_made_again(table, work, cli):
    file = work / min(read_table(work / "dump/raw/test" / table).values())
    whole, options = file.read_bytes(), [*TINY, "--inference_args", "--beam_size 2"]
    file.write_bytes(whole[: len(whole) // 2])
    assert f"{file.name} was damaged" in cli.refused("run", *options)
    cli("run", *options)
    assert file.read_bytes() == whole


def test_a_checkpoint_with_one_wrong_byte(work, cli):
    (file,) = work.glob("exp/*/valid.loss.ave.pth")
    whole = file.read_bytes()
    file.write_bytes(whole[:3_000_000] + bytes([whole[3_000_000] ^ 1]) + whole[3_000_001:])
    assert "valid.loss.ave.pth is damaged" in (line := cli.refused("run", *TINY))
    assert "delete it" in line
    file.unlink()
    cli("run", *TINY)
    assert file.read_bytes() == whole


@pytest.mark.parametrize("subset", ["train", "dev"])
def test_a_loss_that_is_not_finite_names_its_utterances(subset, work, cli):
    key = min(read_table(work / "data" / subset / "text"))

    def poison(module, _args, batch, result):
        if isinstance(module, HybridNetwork) and key in batch["utt_id"]:
            return result[0] * torch.nan, *result[1:]
        return None

    with torch.nn.modules.module.register_module_forward_hook(poison, with_kwargs=True):
        options = ["--stage", 11, "--stop-stage", 11, *SMALL, "--asr_args", f"--batch_size 1 {QUICK} 1"]
        assert f"the loss of {key} is not finite" in cli("run", *options, status=0 if subset == "train" else 2).err


def test_running_out_of_memory_names_the_setting(work):
    huge = f"--encoder_conf linear_units=300000 num_blocks=1 --batch_size 12 {QUICK} 1"
    command = ["prlimit", f"--data={3 << 30}", *RUN, "--stage", "11", *SMALL, "--asr_args", huge]
    (line,) = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert line.startswith("error: out of memory: lower batch_size from 12")

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from tiny import QUICK, SMALL, config_of

from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.train import launch

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}
# The command, after which each rank stores the weights that it holds itself.
RANK = """
import os, sys, torch
from torch.nn.modules.module import register_module_forward_hook
from espnet_avsr.cli.main import main
from espnet_avsr.nn.hybrid import HybridNetwork
models = []
def keep(module, *_):
    if isinstance(module, HybridNetwork) and module.training:
        models.append(module)
register_module_forward_hook(keep)
status = main(sys.argv[1:])
torch.save(models[-1].state_dict(), f"rank{os.environ['RANK']}.pth")
sys.exit(status)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def on_two_nodes(*words):
    Path("rank.py").write_text(RANK)
    place = ["--nnodes=2", "--nproc-per-node=1", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    launch = [sys.executable, "-m", "torch.distributed.run", *place]
    env = ONE_THREAD | {"GLOO_SOCKET_IFNAME": "lo"}
    nodes = [
        subprocess.Popen([*launch, f"--node-rank={n}", "rank.py", *words, "--num_nodes", "2"], env=env) for n in "01"
    ]
    assert [node.wait(200) for node in nodes] == [0, 0]
    return [read_checkpoint(Path(f"rank{n}.pth")) for n in "01"]


def test_both_ranks_end_with_the_same_weights_whatever_streams_are_dropped(work):
    dropped = "--model_conf audio_dropout=0.5 video_dropout=0.5 --batch_size 2"
    first, second = on_two_nodes("run", *SMALL, "--asr_args", f"{dropped} {QUICK} 2", "--asr_tag", "x")
    stored = read_checkpoint(work / "exp/asr_x/2epoch.pth")
    assert all(torch.equal(first[key], second[key]) and torch.equal(first[key], stored[key]) for key in stored)
    assert (work / "exp/asr_x/RESULTS.md").exists()


def test_one_step_on_two_ranks_equals_one_process_on_the_joined_batch(work, cli):
    branch, shares = {"dropout_rate": 0.0}, {"audio_dropout": 0.0, "video_dropout": 0.0}
    config = config_of(
        "train_small", frontend_conf={"audio": branch, "video": branch}, decoder_conf=branch, model_conf=shares
    )
    config |= {
        "specaug": None,
        "augment_conf": {},
        "optim": "sgd",
        "optim_conf": {"lr": 0.01},
        "scheduler": None,
        "batch_size": 12,
        "use_amp": False,
    }
    config["encoder_conf"]["clock_shift"], config["grad_clip"] = 0.0, 1e6
    (work / "mine.yaml").write_text(yaml.safe_dump(config))
    words = ["run", "--stage", "11", "--stop-stage", "11", "--asr_config", "mine.yaml", "--asr_args"]
    together, _ = on_two_nodes(*words, f"{QUICK} 1", "--asr_tag", "two")
    cli(*words, f"{QUICK} 1", "--asr_tag", "one")
    cli(*words, f"{QUICK} 1 --optim_conf lr=0.0", "--asr_tag", "start")
    alone, start = (read_checkpoint(work / f"exp/asr_{tag}/1epoch.pth") for tag in ("one", "start"))
    step, gap = (max((alone[key] - other[key]).abs().max() for key in alone) for other in (start, together))
    assert gap < step / 1000


def test_the_ranks_that_ngpu_starts_train_together(work, cli, monkeypatch):
    """On the CPU, which the options give only one process."""

    def on_two_ranks(_task, args):
        args.distributed = True
        launch._train_distributed(args, 2, None)

    monkeypatch.setattr(launch, "_run_task", on_two_ranks)
    cli("run", "--stage", 11, "--stop-stage", 11, *SMALL, "--asr_args", f"{QUICK} 1", "--asr_tag", "x", "--ngpu", 0)
    assert "dist_world_size: 2" in (work / "exp/asr_x/config.yaml").read_text()
    assert (work / "exp/asr_x/valid.loss.ave.pth").exists()


@contextmanager
def dask_cluster():
    address, quiet = f"tcp://127.0.0.1:{free_port()}", ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    dask, worker = (
        [sys.executable, "-m", "dask"],
        ["worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"],
    )
    with ExitStack() as stack:
        processes = []
        for words in (["scheduler", "--host", address], worker, worker):
            processes.append(
                stack.enter_context(
                    subprocess.Popen([*dask, *words, *quiet], env=ONE_THREAD, cwd="/", stderr=subprocess.DEVNULL)
                )
            )
            stack.callback(processes[-1].kill)
        yield address, processes[1:]


def outputs(work):
    patterns = ("dump/clips/*/[!.]*", "dump/features/*/[!.]*", "exp/*/decode*/*/text", "exp/*/decode*/*/score")
    return {str(file.relative_to(work)): file.read_bytes() for pattern in patterns for file in work.glob(pattern)}


def test_a_cluster_that_loses_a_worker_gives_the_output_of_a_local_run(tiny_corpus, towers, tmp_path):
    config = config_of("train_small", frontend_conf={"video": {"type": "vit", "name": towers["vit"], "image_size": 48}})
    (tmp_path / "mine.yaml").write_text(
        yaml.safe_dump(config | {"augment_conf": {}, "max_epoch": 1, "use_matplotlib": False})
    )
    system = {"asr_config": "mine.yaml", "inference_args": "--batch_size 2 --beam_size 2"}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"systems": {"one": system}, "seeds": [1000]}))
    espnet_avsr, shared = [sys.executable, "-m", "espnet_avsr"], ["--corpus", tiny_corpus, "--nj", "1"]
    commands = [
        ["run", *(f"--{key}={value}" for key, value in system.items()), *shared],
        ["experiment", "study.yaml", *shared],
    ]
    with dask_cluster() as (address, workers):
        spread = ["--workdir", "spread", "--scheduler", address]
        with subprocess.Popen([*espnet_avsr, *commands[0], *spread], cwd=tmp_path, env=ONE_THREAD) as run:
            while len(list(tmp_path.glob("spread/dump/clips/*/*.mp4"))) < 3 and run.poll() is None:
                time.sleep(0.005)
            workers[0].kill()
            assert not (tmp_path / "spread/dump/raw/org/test").exists()
            listening = [c.laddr.ip for c in psutil.Process(run.pid).net_connections() if c.status == "LISTEN"]
        assert (run.returncode, listening) == (0, [])
        subprocess.run([*espnet_avsr, *commands[1], *spread], cwd=tmp_path, env=ONE_THREAD, check=True)
    for command in commands:
        subprocess.run([*espnet_avsr, *command, "--workdir", "local"], cwd=tmp_path, env=ONE_THREAD, check=True)
    assert "epoch 1/1" in (tmp_path / "spread/exp/logs/study_one_1000.log").read_text()
    assert len(outputs(tmp_path / "local")) == 40 + 16 + 6
    assert outputs(tmp_path / "spread") == outputs(tmp_path / "local")


@pytest.mark.skipif(shutil.which("sbatch") is not None, reason="it would start jobs")
def test_a_cluster_that_cannot_be_had(cli, tmp_path):
    assert "sbatch" in cli.refused("run", "--workdir", tmp_path, "--stop-stage", 1, "--scheduler", "conf/slurm.yaml")

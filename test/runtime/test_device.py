import subprocess
import sys

import pytest
import torch

from espnet_avsr.io.errors import UserError
from espnet_avsr.runtime import device
from espnet_avsr.runtime.device import choose_device, gpus_to_use, parse_device


@pytest.fixture
def broken_gpu(monkeypatch):
    """torch lists a GPU, and its first use really fails, as it does with a driver that is too old."""
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for cached in (device._usable_gpus, device._gpu_problem):
        monkeypatch.setattr(device, cached.__name__, cached.__wrapped__)


@pytest.mark.parametrize(("text", "name"), [(None, None), ("Auto", None), ("CPU", "cpu"), ("gpu:1", "cuda:1")])
def test_names(text, name):
    assert parse_device(text) == name


@pytest.mark.parametrize("text", ["", "tpu", "cuda:", "cuda:-1", "cuda:01", "cuda:300", "cpu:0"])
def test_a_wrong_name_is_refused(text):
    with pytest.raises(UserError, match="expected cpu, cuda"):
        choose_device(text)


def test_a_gpu_that_does_not_work_is_passed_over_with_the_reason(broken_gpu, capsys):
    assert (choose_device(None).type, gpus_to_use(None)) == ("cpu", 0)
    assert capsys.readouterr().err.startswith("Using the CPU, because GPU 0 does not work")


def test_asking_for_a_gpu_that_does_not_work_is_an_error(broken_gpu):
    with pytest.raises(UserError, match=r"--device cuda: GPU 0 does not work.*--device cpu"):
        choose_device("cuda")
    with pytest.raises(UserError, match=r"--ngpu 1: GPU 0 does not work.*--ngpu 0"):
        gpus_to_use(1)
    with pytest.raises(UserError, match="--device cuda:3: "):
        choose_device("cuda:3")


def test_reading_the_option_loads_no_torch():
    script = "import sys, espnet_avsr.runtime.device as d; d.parse_device('cuda'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)

"""What only a GPU can show."""

import json

import pytest
import torch
from tiny import QUICK, SMALL, TINY

from espnet_avsr.config.files import read_yaml
from espnet_avsr.io.tables import read_table

GPUS = torch.cuda.device_count() if torch.cuda.is_available() else 0
pytestmark = pytest.mark.skipif(not GPUS, reason="this machine has no GPU that torch can use")


def test_a_gpu_decodes_with_the_scores_of_the_cpu(work, cli):
    scores = []
    for device, batch_size in (("cpu", 2), ("cuda", 3)):  # the batch size gives each its own folder
        cli("run", "--stage", 12, *TINY, "--device", device, "--inference_args", f"--batch_size {batch_size}")
        (folder,) = work.glob(f"exp/*/decode_avsr_batch_size_{batch_size}_*/test")
        assert ("CPU" in json.loads((folder / "decoding.json").read_text())["device"]) == (device == "cpu")
        scores.append([float(score) for score in read_table(folder / "score").values()])
    assert scores[1] == pytest.approx(scores[0], rel=0.02)


@pytest.mark.parametrize("gpus", [1, 2])
def test_training_uses_bf16_only_where_the_gpu_has_it(gpus, work, cli):
    if gpus > GPUS:
        pytest.skip(f"this machine has fewer than {gpus} GPUs")
    cli("run", "--stage", 11, *SMALL, "--asr_args", f"--use_amp true {QUICK} 1", "--asr_tag", "x", "--ngpu", gpus)
    config = read_yaml(work / "exp/asr_x/config.yaml")
    assert (config["ngpu"], config["distributed"]) == (1, gpus > 1)
    assert config["use_amp"] == (bool(torch.version.hip) or torch.cuda.get_device_capability()[0] >= 8)

import pytest
import torch
from transformers import AutoModel

from espnet_avsr.nn.precision import cast_to_bf16


@pytest.mark.parametrize("name", ["hubert", "wavlm", "xlsr"])
@torch.no_grad()
def test_a_halved_tower_gives_nearly_what_transformers_gives(name, towers):
    whole = AutoModel.from_pretrained(towers[name]).eval()
    cast_to_bf16(halved := AutoModel.from_pretrained(towers[name]).eval())
    for samples in (400, 1999, 2000, 16_161):
        sound = torch.randn(1, samples, generator=torch.Generator().manual_seed(0)) + 0.3
        for part in (lambda net, x: net.feature_extractor(x), lambda net, x: net(x).last_hidden_state):
            expected, found = part(whole, sound), part(halved, sound)
            assert found.shape == expected.shape
            assert (found - expected).norm() < 0.04 * expected.norm()

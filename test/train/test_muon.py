import copy
import io

import pytest
import torch
from torch import nn

from espnet_avsr.train.muon import Muon

SETTINGS = {"lr": 0.01, "weight_decay": 0.1}


def step(optimizers, weights, seed):
    generator = torch.Generator().manual_seed(seed)
    for weight in weights:
        weight.grad = torch.randn(weight.numel(), generator=generator).reshape(weight.shape)
    for optimizer in optimizers:
        optimizer.step()


def test_it_updates_as_torchs_muon_and_adamw_do():
    ours = [nn.Parameter(torch.randn(shape)) for shape in [(8, 24), (8, 24), (24, 8), (8, 4, 5), (8,)]]
    *matrices, vector = theirs = [nn.Parameter(w.detach().clone().flatten(min(1, w.ndim - 1))) for w in ours]
    start = [weight.detach().clone() for weight in ours]
    muon = Muon(ours, **SETTINGS)
    references = [
        torch.optim.Muon(matrices, adjust_lr_fn="match_rms_adamw", **SETTINGS),
        torch.optim.AdamW([vector], betas=(0.9, 0.98), **SETTINGS),
    ]
    for seed in range(3):
        step([muon], ours, seed)
        step(references, theirs, seed)
    for before, weight, reference in zip(start, ours, theirs, strict=True):
        error = (weight - reference.reshape_as(weight)).norm() / (weight - before).norm()
        assert error < 0.05  # torch's always rounds to bf16


def test_a_resumed_run_goes_on_as_if_it_had_not_stopped():
    first = nn.Linear(6, 4)
    optimizer = Muon(first.parameters(), **SETTINGS)
    step([optimizer], first.parameters(), 0)
    torch.save(optimizer.state_dict(), file := io.BytesIO())
    second = copy.deepcopy(first)
    resumed = Muon(second.parameters(), **SETTINGS)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    step([optimizer], first.parameters(), 1)
    step([resumed], second.parameters(), 1)
    assert torch.equal(first.weight, second.weight)
    assert torch.equal(first.bias, second.bias)


def test_a_momentum_that_never_forgets_is_refused():
    with pytest.raises(ValueError, match="momentum"):
        Muon(nn.Linear(2, 2).parameters(), momentum=1)

import pytest
import torch

from espnet_avsr.train.schedule import LinearDecay


def test_the_rate_rises_and_then_falls_in_a_straight_line():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=4.0)
    scheduler = LinearDecay(optimizer, warmup_steps=2)
    scheduler.total_steps = 6
    rates = []
    for _ in range(6):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    assert rates == pytest.approx([2, 4, 4, 3, 2, 1])

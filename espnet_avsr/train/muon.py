"""`optim: muon`, which trains a small network from nothing in far fewer epochs than AdamW."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from espnet_avsr.runtime.device import gains_from_bf16

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_ADAMW_UPDATE_RMS = 0.2  # Muon's updates get this size too, so that one learning rate suits both (Liu et al., 2025)


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for weight matrices and convolution kernels, and AdamW for biases and norms.

    `torch.optim.Muon` takes neither kernels nor vectors. It also treats one matrix at a time, which is slow on a CPU.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        weight_decay: float = 0.01,
        momentum: float = 0.95,
        betas: tuple[float, float] = (0.9, 0.98),
    ) -> None:
        if not 0 <= momentum < 1:
            raise ValueError("momentum must be at least 0, and under 1")
        super().__init__(params, lr, betas, weight_decay=weight_decay, foreach=True)
        self.momentum = momentum

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.ndim > 1 and weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._update(weights, group)
        super().step()

    def _update(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        """Updates weights of one shape, and removes their gradients so that AdamW leaves them alone."""
        directions = torch.stack([self._nesterov_momentum(weight).flatten(1) for weight in weights])
        scale = _ADAMW_UPDATE_RMS * max(directions.shape[1:]) ** 0.5
        for weight, update in zip(weights, _orthogonalised(directions), strict=True):
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(update.reshape_as(weight), alpha=-group["lr"] * scale)
            weight.grad = None

    def _nesterov_momentum(self, weight: Any) -> Tensor:
        state = self.state[weight]
        if not state:  # AdamW expects a step in each state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        state["momentum"].lerp_(weight.grad, 1 - self.momentum)
        return weight.grad.lerp(state["momentum"], self.momentum)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Each of (N, rows, columns) with its singular vectors kept, and its singular values brought near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    result = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if gains_from_bf16(matrices.device):
        result = result.bfloat16()
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = result @ result.mT
        result = result.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), result, beta=linear)
    return result.to(matrices.dtype)

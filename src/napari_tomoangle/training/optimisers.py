"""The optimisers that a schedule can name."""

from typing import Any

import torch
from torch import nn

from .records import Schedule

WEIGHT_DECAY = 0.02


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised by Newton–Schulz steps (Jordan et al., 2024), scaled to Adam's step size.

    ``torch.optim.Muon`` always iterates in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, matrices: list[nn.Parameter]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.07)
            direction = weight.grad.lerp(momentum, 0.93).flatten(1)
            update = _orthogonalised(direction).reshape(weight.shape)
            weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=rate * 0.2 * max(direction.shape) ** 0.5)


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def make_optimisers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Optimisers that between them cover the parameters that are not frozen."""
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, parameter in network.named_parameters():
        hidden = parameter.ndim > 1 and name.endswith("weight") and not name.endswith("head.weight")
        if parameter.requires_grad:
            (matrices if hidden and schedule.optimiser == "muon" else others).append(parameter)
    decay = 0.0 if schedule.optimiser == "adam" else WEIGHT_DECAY
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=decay, fused=True)
    return [adam, Muon(matrices)] if matrices else [adam]

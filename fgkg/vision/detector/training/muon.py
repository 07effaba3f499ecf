"""Muon (Jordan et al. 2024) in float32.

`torch.optim.Muon` takes no convolutions, and its bfloat16 step is 13 times slower on a CPU with only AVX2.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Steps along the nearest orthogonal matrix to the momentum, scaled to match AdamW's rates."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.05) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(parameter))
                direction = momentum.lerp_(parameter.grad, 0.1).lerp(parameter.grad, 0.1).flatten(1)
                update = 0.2 * max(direction.shape) ** 0.5 * _orthogonalised(direction).view(parameter.shape)
                parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """By Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix

"""The operators that the two published models share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class CategoryLinear(nn.Module):
    """`W[c] x + b[c]`, a mapping per category.

    Each is a shared mapping plus its own difference, so a rare or unknown category still has a good one.
    """

    def __init__(self, categories: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shared = nn.Linear(inputs, outputs)
        self.own_weight = nn.Parameter(torch.zeros(categories, inputs, outputs))
        self.own_bias = nn.Parameter(torch.zeros(categories, outputs))

    def forward(self, x: Tensor, category: Tensor) -> Tensor:
        order = category.argsort()
        groups = x.index_select(0, order).split(category.bincount(minlength=len(self.own_bias)).tolist())
        weights = (self.own_weight + self.shared.weight.T).unbind()
        mapped = torch.cat(
            [group @ weight for group, weight in zip(groups, weights, strict=True) if len(group)]
        )
        bias: Tensor = self.shared.bias + self.own_bias.index_select(0, category)
        return bias.index_add(0, order, mapped)


class AttentionScore(nn.Module):
    """Each node's attention `sigmoid(a.h)` and its term of the score, `sigmoid(a.h) * leaky_relu(b.h)`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = nn.Linear(width, 2)
        # On the flat side of the leaky ReLU, learning barely starts.
        nn.init.constant_(self.heads.bias, 1.0)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        attention, fit = self.heads(state).unbind(1)
        return attention.sigmoid(), attention.sigmoid() * functional.leaky_relu(fit)

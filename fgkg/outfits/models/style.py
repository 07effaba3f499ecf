"""An item's style: a vector that lies near those of the items that go with it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.models.tensors import Features

STYLE = 128


class StyleEncoder(nn.Module):
    """Sums what an item's photo, title, category and tags each say. Gives unit vectors."""

    def __init__(self, categories: int, image: int, text: int, tags: int, hidden: int) -> None:
        super().__init__()
        self.image = nn.Linear(image, hidden)
        self.text = nn.Linear(text, hidden, bias=False)
        self.category = nn.Embedding.from_pretrained(0.3 * torch.randn(categories, hidden), freeze=False)
        self.tags = nn.Parameter(torch.zeros(tags, hidden))
        self.out = nn.Linear(hidden, STYLE)

    def forward(self, items: Features) -> Tensor:
        hidden = 20 * self.image(items.image) + 10 * self.text(items.text) + self.category(items.category)
        return functional.normalize(self.out((hidden + 2 * items.tags @ self.tags).relu()), dim=1)

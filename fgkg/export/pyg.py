"""The PyG file. Saved files name `load_hetero_data`, so its name and place are part of their format."""

from pathlib import Path
from typing import Any

import torch

from fgkg.outfits.models.geometric import HeteroData


def load_hetero_data(stores: dict[Any, Any]) -> Any:
    return HeteroData.from_dict(stores)


class _LoadedThroughFgkg:
    """Unpickles as a `HeteroData`, by way of fgkg: torch-geometric alone cannot load on the newest torch."""

    def __init__(self, data: Any) -> None:
        self.stores = data.to_dict()

    def __reduce__(self) -> tuple[Any, ...]:
        return load_hetero_data, (self.stores,)


def save_hetero_data(data: Any, path: Path) -> None:
    torch.save(_LoadedThroughFgkg(data), path)

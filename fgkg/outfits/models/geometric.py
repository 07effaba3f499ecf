"""torch-geometric, importable on every PyTorch that fgkg accepts. Import it from here.

PyTorch 2.16 removed `torch.jit.script`, which torch-geometric 2.8 calls on two pooling records as it
loads. They work as well unscripted.
"""

from unittest.mock import patch

import torch

with patch.object(torch.jit, "script", lambda target: target, create=True):
    from torch_geometric.data import HeteroData
    from torch_geometric.nn import Aggregation, MessagePassing, SimpleConv
    from torch_geometric.utils import scatter, softmax

__all__ = ["Aggregation", "HeteroData", "MessagePassing", "SimpleConv", "scatter", "softmax"]

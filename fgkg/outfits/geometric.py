"""torch-geometric, importable on every PyTorch that fgkg accepts. Import it from here.

PyTorch 2.16 removed `torch.jit.script`, which torch-geometric 2.8 calls on two pooling records as it
loads. They work as well unscripted.
"""

import warnings
from unittest.mock import patch

import torch

with patch.object(torch.jit, "script", lambda target: target, create=True):
    from torch_geometric.data import Batch, HeteroData
    from torch_geometric.nn import MessagePassing, SimpleConv
    from torch_geometric.utils import scatter, softmax, to_torch_csr_tensor

# PyTorch prints these two for any sparse adjacency matrix, and a user can do nothing about them.
warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)", module="torch_geometric")

__all__ = ["Batch", "HeteroData", "MessagePassing", "SimpleConv", "scatter", "softmax", "to_torch_csr_tensor"]

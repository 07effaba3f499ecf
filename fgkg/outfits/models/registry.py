"""The outfit models by name, and their weight files."""

from pathlib import Path

from torch import Tensor
from torch.nn import functional

from fgkg.outfits.model import WEIGHTS_KIND, checked_settings
from fgkg.outfits.models.hypergraph import Hypergraph
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.ngnn import Ngnn
from fgkg.outfits.models.pairnet import PairNet
from fgkg.vision.runtime.runner import resolve_device
from fgkg.weights.files import pack, read_weights, unpack_into, write_weights

NETWORKS: dict[str, type[PairNet | Ngnn | Hypergraph]] = {
    "pairnet": PairNet,
    "ngnn": Ngnn,
    "hypergraph": Hypergraph,
}


def load_network(path: Path, device: str = "auto") -> OutfitNetwork:
    tensors, stored = read_weights(path, WEIGHTS_KIND)
    settings = checked_settings(stored, path)
    network = NETWORKS[settings.model](settings)
    unpack_into(network, tensors if "tags" in stored else _with_new_inputs(tensors, network), {}, path)
    return network.to(resolve_device(device)).eval().requires_grad_(False)


def _with_new_inputs(tensors: dict[str, Tensor], network: OutfitNetwork) -> dict[str, Tensor]:
    """Format 1 read no tags. Their weights are the last columns of PairNet's head, and start at zero."""
    grown = {name: empty for name, empty in network.state_dict().items() if not empty.numel()}
    for name, tensor in network.state_dict().items():
        if name in tensors and name.startswith("judge.") and tensor.dim() == 2:
            grown[name] = functional.pad(tensors[name], (0, tensor.shape[1] - tensors[name].shape[1]))
    return tensors | grown


def save_network(network: OutfitNetwork, path: Path) -> None:
    write_weights(path, WEIGHTS_KIND, pack(network.state_dict(), {}), network.settings.model_dump())

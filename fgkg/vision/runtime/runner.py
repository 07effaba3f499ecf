"""Runs a network on batches of pixels: ONNX Runtime on a CPU, half-precision PyTorch on CUDA."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from fgkg.domain.errors import InputError
from fgkg.domain.files import cache_folder
from fgkg.vision.options import Runtime

if TYPE_CHECKING:
    from torch import nn

Pixels = NDArray[np.uint8]
Runner = Callable[[Pixels], list[NDArray[Any]]]
"""Takes RGB pixels [batch, height, width, 3] and gives the network's outputs, batch first."""

GRAPH_VERSION = 1
"""Raise this when a network's forward pass changes, so that cached compilations are not reused."""


@dataclass(frozen=True)
class Network:
    """How to build a network, which only happens when no compiled copy is cached."""

    name: str
    build: Callable[[], "nn.Module"]
    weights: Path
    """Our own weights for it, with the int8 calibration."""
    stride: int
    """Its input's height and width are multiples of this."""


def fingerprint(path: Path) -> str:
    """A short hash of a file's content, or of all the files in a folder."""
    digest = hashlib.sha256()
    for file in sorted(path.glob("*.*")) if path.is_dir() else [path]:
        with file.open("rb") as content:
            hashlib.file_digest(content, lambda: digest)
    return digest.hexdigest()[:12]


def resolve_device(device: str) -> str:
    """`auto` becomes `cuda` where there is one, else `cpu`."""
    if device == "cpu":
        return device
    import torch

    count = torch.cuda.device_count()
    if device == "auto":
        return "cuda" if count else "cpu"
    known = ["cpu", *(["cuda"] if count else []), *(f"cuda:{index}" for index in range(count))]
    if device not in known:
        raise InputError(f"no device {device!r} here; choose auto, {', '.join(known)}")
    return device


def lazy_runner(network: Network, device: str, runtime: Runtime) -> Runner:
    """A runner that loads the network when first called. CUDA runs PyTorch, whatever the `runtime`."""

    @cache
    def load() -> Runner:
        if (resolved := resolve_device(device)) == "cpu" and runtime != "eager":
            return _onnx_runner(compiled_file(network, runtime))
        from fgkg.vision.runtime.eager import EagerRunner

        return EagerRunner(network.build(), resolved)

    return lambda pixels: load()(pixels)


def compiled_file(network: Network, runtime: Runtime) -> Path:
    """The network's ONNX file in the cache folder, which is compiled first if it is not there."""
    name = f"{network.name}-{fingerprint(network.weights)}-{runtime}-{GRAPH_VERSION}.onnx"
    path = cache_folder() / "compiled" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from fgkg.vision.runtime.compiling import compile_network

            calibration = network.weights if runtime == "int8" else None
            compile_network(network.build(), network.stride, calibration, path)
    return path


def _onnx_runner(path: Path) -> Runner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("FGKG_THREADS", 0))
    # Idle threads that spin would take the cores from decoding and writing.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(pixels: Pixels) -> list[NDArray[Any]]:
        # One at a time: int8 ranges are taken per call, and a result must not depend on its neighbours.
        results = [session.run(None, {"pixels": one[None]}) for one in pixels]
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]

    return run

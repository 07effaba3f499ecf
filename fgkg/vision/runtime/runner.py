"""Runs a network on batches of pixels: ONNX Runtime on a CPU, half-precision PyTorch on CUDA."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.errors import InputError
from fgkg.vision.options import Runtime
from fgkg.vision.runtime.sessions import compiled_file, session_runner
from fgkg.vision.runtime.versions import code_fingerprint, fingerprint, short_hash

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger(__name__)
Pixels = NDArray[np.uint8]
Runner = Callable[[Pixels], list[NDArray[Any]]]
"""Takes RGB pixels [batch, height, width, 3] and gives the network's outputs, batch first."""


def resolve_device(device: str) -> str:
    """`auto` becomes `cuda` where there is a GPU that PyTorch can use, else `cpu`."""
    if device == "cpu":
        return device
    import torch

    with warnings.catch_warnings(action="ignore"):
        count = torch.cuda.device_count()
    if device == "auto":
        return "cuda" if count and _works("cuda") else "cpu"
    known = ["cpu", *(["cuda"] if count else []), *(f"cuda:{index}" for index in range(count))]
    if device not in known:
        raise InputError(f"no device {device!r} here; choose auto, {', '.join(known)}")
    if not _works(device):
        raise InputError(f"the device {device!r} does not work; choose cpu")
    return device


@cache
def _works(device: str) -> bool:
    """Runs a kernel, because a GPU is counted even if its driver is too old or PyTorch has no code for it."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        log.warning("PyTorch cannot use the GPU: %s", str(error).strip().partition("\n")[0])
        return False
    return True


@dataclass
class Network:
    """A `Runner` that loads when first called. CUDA runs PyTorch, whatever the `runtime`."""

    module: str
    """The module that defines the network. A change to its code, or to what it imports, compiles it again."""
    build: Callable[[], "nn.Module"]
    """Only called when no compiled copy is cached."""
    weights: Path
    """Our own weights for it, with the int8 calibration."""
    stride: int
    """Its input's height and width are multiples of this."""
    device: str
    runtime: Runtime
    batch_size: int = 128
    """On a GPU. It is halved whenever memory runs out."""

    def __call__(self, pixels: Pixels) -> list[NDArray[Any]]:
        return [np.concatenate(outputs) for outputs in zip(*self._run_batches(pixels), strict=True)]

    @cached_property
    def version(self) -> str:
        """Changes with anything that changes the network's outputs on a CPU."""
        code = code_fingerprint(self.module, "fgkg.vision.runtime.compiling")
        return f"{short_hash(fingerprint(self.weights), code)}-{self.runtime}"

    def compiled_file(self) -> Path:
        """The network's ONNX file in the cache folder, which is compiled first if it is not there."""
        return compiled_file(f"{self.module.removeprefix('fgkg.')}-{self.version}", self._compile)

    def _compile(self, out: Path) -> None:
        from fgkg.vision.runtime.compiling import compile_network

        compile_network(self.build(), self.stride, self.weights if self.runtime == "int8" else None, out)

    @cached_property
    def _run_batches(self) -> Callable[[Pixels], Iterable[list[NDArray[Any]]]]:
        if (device := resolve_device(self.device)) != "cpu" or self.runtime == "eager":
            return partial(self._run_eagerly, self.build().eval().to(device), device)
        run = session_runner(self.compiled_file())
        # One at a time: int8 ranges are taken per call, and a result must not depend on its neighbours.
        return lambda pixels: (run(one[None]) for one in pixels)

    def _run_eagerly(self, module: "nn.Module", device: str, pixels: Pixels) -> Iterator[list[NDArray[Any]]]:
        import torch

        on_gpu = device != "cpu"
        while len(pixels):
            batch = torch.from_numpy(pixels[: self.batch_size if on_gpu else 1])
            try:
                with torch.inference_mode(), torch.autocast("cuda", torch.float16, enabled=on_gpu):
                    outputs = module(batch.pin_memory().to(device, non_blocking=True) if on_gpu else batch)
                yield [output.float().cpu().numpy() for output in outputs]
                pixels = pixels[len(batch) :]
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2

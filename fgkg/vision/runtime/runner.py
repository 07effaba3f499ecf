"""Runs a network on batches of pixels: ONNX Runtime on a CPU, half-precision PyTorch on CUDA."""

import logging
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.errors import InputError
from fgkg.domain.machine import compute_threads
from fgkg.vision.options import Runtime
from fgkg.vision.runtime.sessions import ArrayRunner, compiled_file, session_runner
from fgkg.vision.runtime.versions import code_fingerprint, fingerprint, short_hash

if TYPE_CHECKING:
    from torch import Tensor, nn

log = logging.getLogger(__name__)
_thread, _loading = threading.local(), threading.Lock()
Pixels = NDArray[np.uint8]
Outputs = list[NDArray[Any]]
Runner = Callable[[Pixels], Outputs]
"""Takes RGB pixels [batch, height, width, 3] and gives the network's outputs, batch first."""


def pictures_at_once() -> int:
    """On a CPU. One alone leaves a quarter of the cores' time idle between a network's layers."""
    return min(compute_threads(), 4)


def reading_pool() -> ThreadPoolExecutor:
    """Threads that each take a picture at a time. The networks that they call leave the others a core."""
    return ThreadPoolExecutor(pictures_at_once(), "read", lambda: setattr(_thread, "is_reader", True))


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
    build: Callable[[], nn.Module]
    """Only called when no compiled copy is cached."""
    weights: Path
    """Our own weights for it, with the int8 calibration."""
    stride: int
    """Its input's height and width are multiples of this."""
    device: str
    runtime: Runtime
    batch_size: int = 128
    """On a GPU. It is halved whenever memory runs out."""

    def __call__(self, pixels: Pixels) -> Outputs:
        import torch

        outputs = self.each(torch.from_numpy(pixels.copy()).unbind())
        return [torch.stack(alike).cpu().numpy() for alike in zip(*outputs, strict=True)]

    def each(self, pictures: Sequence[Tensor]) -> list[list[Tensor]]:
        """The outputs for each picture, [height, width, 3], left on the device. Their sizes may differ."""
        return self._run(pictures) if pictures else []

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
    def _run(self) -> Callable[[Sequence[Tensor]], list[list[Tensor]]]:
        if (device := resolve_device(self.device)) != "cpu" or self.runtime == "eager":
            return partial(self.run_eagerly, self.build().eval().to(device), device)
        return partial(_run_compiled, cache(partial(session_runner, self.compiled_file())))

    def run_eagerly(self, module: nn.Module, device: str, pictures: Sequence[Tensor]) -> list[list[Tensor]]:
        by_shape = defaultdict(list)
        for index, pixels in enumerate(pictures):
            by_shape[pixels.shape].append(index)
        outputs: dict[int, list[Tensor]] = {}
        for indices in by_shape.values():
            alike = [pictures[index] for index in indices]
            outputs.update(zip(indices, self._in_batches(module, device, alike), strict=True))
        return [outputs[index] for index in range(len(pictures))]

    def _in_batches(
        self, module: nn.Module, device: str, pictures: Sequence[Tensor]
    ) -> Iterator[list[Tensor]]:
        import torch

        on_gpu = device != "cpu"
        while batch := list(pictures[: self.batch_size if on_gpu else 1]):
            try:
                with torch.no_grad(), torch.autocast("cuda", torch.float16, enabled=on_gpu):
                    outputs = [one.float() for one in module(torch.stack(batch).to(device))]
                yield from map(list, zip(*outputs, strict=True))
                pictures = pictures[len(batch) :]
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2


def _run_compiled(
    session_with: Callable[[int], ArrayRunner], pictures: Sequence[Tensor]
) -> list[list[Tensor]]:
    import torch

    # A call for each: int8 ranges are taken per call, and a result must not depend on its neighbours.
    def outputs(pixels: Tensor) -> list[Tensor]:
        # A session's threads are its caller and a pool, which all its callers share.
        other_readers = pictures_at_once() - 1 if hasattr(_thread, "is_reader") else 0
        with _loading:
            run = session_with(compute_threads() - other_readers)
        return [torch.from_numpy(output[0]) for output in run(pixels.numpy()[None])]

    if len(pictures) == 1 or hasattr(_thread, "is_reader"):
        return list(map(outputs, pictures))
    with reading_pool() as pool:
        return list(pool.map(outputs, pictures))

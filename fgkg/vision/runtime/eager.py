"""The PyTorch runner: float32 on a CPU, half precision on CUDA."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn


class EagerRunner:
    """Runs a network in batches, whose size is halved whenever the GPU runs out of memory."""

    def __init__(self, network: nn.Module, device: str) -> None:
        self.device = torch.device(device)
        self.network = network.eval().to(self.device)
        self.batch_size = 128 if self.device.type == "cuda" else 1

    def __call__(self, pixels: NDArray[np.uint8]) -> list[NDArray[Any]]:
        results = []
        start = 0
        while start < len(pixels):
            batch = pixels[start : start + self.batch_size]
            try:
                results.append(self._forward(batch))
                start += len(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]

    @torch.inference_mode()
    def _forward(self, pixels: NDArray[np.uint8]) -> list[NDArray[Any]]:
        on_gpu = self.device.type == "cuda"
        batch = torch.from_numpy(pixels)
        if on_gpu:
            batch = batch.pin_memory().to(self.device, non_blocking=True)
        with torch.autocast(self.device.type, torch.float16, enabled=on_gpu):
            return [output.float().cpu().numpy() for output in self.network(batch)]

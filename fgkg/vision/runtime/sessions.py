"""Compiled networks: their files in the cache folder, and ONNX Runtime on a CPU."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from numpy.typing import NDArray

from fgkg.domain.files import cache_folder
from fgkg.domain.machine import compute_threads

ArrayRunner = Callable[..., list[NDArray[Any]]]
"""Takes a network's inputs, in order, and gives its outputs."""


def compiled_file(name: str, compile_to: Callable[[Path], None], suffix: str = ".onnx") -> Path:
    """The file of this name, which is compiled first if it is not there."""
    path = cache_folder() / "compiled" / f"{name}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            compile_to(path)
    return path


def session_runner(path: Path, threads: int | None = None) -> ArrayRunner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or compute_threads()
    # Idle threads that spin would take the cores from decoding and writing.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [one.name for one in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))

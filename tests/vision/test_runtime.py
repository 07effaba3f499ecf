"""Downloading the pretrained models, naming their versions, and running them on a device."""

import ast
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from torch._subclasses.fake_tensor import FakeTensorMode

from fgkg.domain.errors import InputError
from fgkg.outfits.titles import TITLE_MODEL
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.encoder.model import Encoded, ImageEncoder, build_image_network
from fgkg.vision.locator.model import Locator
from fgkg.vision.pooling.model import GarmentPooler
from fgkg.vision.runtime import runner, versions
from fgkg.vision.runtime.backbones import DINO, REVISIONS, SIGLIP, model_folder, pretrained
from fgkg.weights import shipped

FETCH = """
import sys
from fgkg.domain.errors import ModelError
from fgkg.vision.runtime.backbones import DINO, model_folder
try:
    model_folder(DINO)
except ModelError as error:
    sys.exit(str(error))
"""


@pytest.mark.models
@pytest.mark.parametrize("name", [SIGLIP, DINO, TITLE_MODEL])
def test_each_model_comes_from_its_pinned_revision(name):
    assert model_folder(name).name == REVISIONS[name]


@pytest.mark.models
def test_a_cached_model_is_where_the_hub_client_keeps_it():
    folder = model_folder(TITLE_MODEL)
    cached = try_to_load_from_cache(TITLE_MODEL, "model.safetensors", revision=REVISIONS[TITLE_MODEL])
    assert cached == str(folder / "model.safetensors")


def test_a_users_cached_checkpoint_is_found_at_its_newest_commit(tmp_path, monkeypatch):
    cache, commit = tmp_path / "models--shop--detector", "a" * 40
    for file in ("refs/main", f"snapshots/{commit}/model.safetensors"):
        (cache / file).parent.mkdir(parents=True)
        (cache / file).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    cached = try_to_load_from_cache("shop/detector", "model.safetensors")
    assert cached == str(model_folder("shop/detector") / "model.safetensors")


@pytest.mark.models
def test_no_model_downloads_code():
    assert not pretrained("Dinov2Model", DINO).use_kernels


@pytest.mark.slow
@pytest.mark.parametrize("answer", [b"HTTP/1.0 403 Forbidden\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n<p>Sign in"])
def test_a_failed_download_is_one_line(answer, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.wfile.write(answer)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        settings |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        result = subprocess.run([sys.executable, "-c", FETCH], env=os.environ | settings, capture_output=True)
        server.shutdown()
    (line,) = result.stderr.decode().splitlines()
    assert line.startswith(f"cannot download {DINO}")
    assert any(REVISIONS[DINO] in path for path in asked)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU here works")
def test_a_gpu_that_is_counted_but_does_not_work_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    runner._works.cache_clear()
    assert runner.resolve_device("auto") == "cpu"
    assert "cannot use the GPU" in caplog.text
    with pytest.raises(InputError, match="does not work"):
        runner.resolve_device("cuda:0")


def test_a_version_follows_the_code_and_its_imports_but_not_comments_or_training(monkeypatch, tmp_path):
    def version(rules, trainer=""):
        folder = tmp_path / "fgkg" / "vision"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "reader.py").write_text("def read():\n    from fgkg.vision.rules import LIMIT")
        (folder / "rules.py").write_text(rules)
        (folder / "train.py").write_text(trainer)
        return versions.code_fingerprint.__wrapped__("fgkg.vision.reader")

    monkeypatch.setattr(versions, "ROOT", tmp_path)
    assert version("LIMIT = 0") == version(
        '"""Rules."""\nLIMIT = (\n  0  # Why.\n)\n"Its unit."', "STEPS = 9"
    )
    assert len({version(f"LIMIT = {value}") for value in (0, 1, None, "''", "[]", "[[]]")}) == 6


def test_the_outline_of_code_is_the_same_in_every_python():
    assert (
        versions.outline(ast.parse("def f(): pass"))
        == "Module(body=FunctionDef(name='f',args=arguments(),body=Pass()))"
    )


@pytest.fixture
def half_precision():
    """`torch.autocast` turns itself off where there is no GPU, so this sets its flag directly."""
    torch.set_autocast_enabled("cuda", True)
    yield
    torch.set_autocast_enabled("cuda", False)
    torch.clear_autocast_cache()


def on_fake_gpu(module):
    """The module with fake CUDA tensors, which have shapes, dtypes and devices but no data."""
    for layer in module.modules():
        for tensors in (layer._parameters, layer._buffers):
            for name, one in tensors.items():
                if one is not None:
                    tensors[name] = torch.empty(one.shape, dtype=one.dtype, device="cuda")
    return module.eval()


@pytest.mark.models
@pytest.mark.parametrize(
    ("build", "size", "shapes"),
    [
        (build_image_network, (224, 224), [(768,), (196, 1536), (196, 768)]),
        (
            lambda: DetectorNetwork.load(shipped("detector")),
            (336, 224),
            [(40, 74), (60, 63), (12, 45), (24, 96, 64)],
        ),
    ],
    ids=["encoder", "detector"],
)
def test_a_batch_stays_on_the_gpu_in_half_precision(build, size, shapes, half_precision):
    module, dtypes = build(), set()
    for layer in module.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda layer, inputs, output: dtypes.add(output.dtype))
    with FakeTensorMode(), torch.no_grad():
        outputs = on_fake_gpu(module)(torch.empty(3, *size, 3, dtype=torch.uint8, device="cuda"))
    assert [(one.device.type, *one.shape) for one in outputs] == [("cuda", 3, *shape) for shape in shapes]
    assert torch.float16 in dtypes and outputs[0].dtype == torch.float32


@pytest.mark.models
def test_locating_and_pooling_stay_on_the_gpu():
    pooler, locator = GarmentPooler(ImageEncoder("cpu"), "cpu"), Locator(shipped("locator"), "cpu")
    with FakeTensorMode(allow_non_fake_inputs=True):
        pixels = torch.empty(224, 224, 3, dtype=torch.uint8, device="cuda")
        tokens = (torch.empty(196, width, device="cuda") for width in (1536, 768))
        encoded = Encoded(pixels, pixels, np.zeros(768, np.float32), *tokens)
        pooler.network, pooler.device = on_fake_gpu(pooler.network), "cuda"
        vectors = pooler.pool(encoded, torch.ones(2, 112, 112), ["top", "shoe"])
        locator.network, locator.device = on_fake_gpu(locator.network), "cuda"
        maps = locator.maps([encoded] * 3)
    assert (maps.device.type, len(maps), maps.shape[2:], maps.dtype) == ("cuda", 3, (14, 14), torch.float32)
    assert (vectors.device.type, vectors.shape, vectors.dtype) == ("cuda", (2, 768), torch.float32)

"""Downloading the pretrained models, and choosing a device."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

from fgkg.domain.errors import InputError
from fgkg.outfits.titles import TITLE_MODEL
from fgkg.vision.runtime import runner
from fgkg.vision.runtime.backbones import DINO, REVISIONS, SIGLIP, model_folder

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

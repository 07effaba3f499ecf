import subprocess
import sys

import pytest

SCRIPT = """
from fgkg.vision.training import data_loader

print("started", flush=True)
print(list(data_loader(range(3), None, workers=1)))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_workers_do_not_run_the_callers_script_again(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    output = subprocess.check_output([sys.executable, tmp_path / "train.py"], text=True)
    assert output.splitlines() == ["started", "[0, 1, 2]"]

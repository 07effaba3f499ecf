"""fgkg as a real process, for the tests that interrupt or race it."""

import signal
import subprocess
import sys
import time

TIMEOUT = 600


def start_fgkg(*arguments, prelude=""):
    script = f"{prelude}\nfrom fgkg.cli import main\nmain()"
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would hand down an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def finish(process, exit_code=0):
    stdout, stderr = process.communicate(timeout=TIMEOUT)
    assert process.returncode == exit_code, stderr
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result

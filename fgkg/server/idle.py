"""A small process beside the local server, which stops it once it has had no client for a while.

Commands mark their visit by touching a file. Without that file, the server is meant to keep running.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Other programs do not touch the file, so their connections are looked for this often.
_SECONDS_BETWEEN_CHECKS = 2


def watch(home: Path, last_used: Path, process: psutil.Process, seconds: float) -> None:
    """Returns when the server has ended. Raises FileNotFoundError once `last_used` is removed."""

    def is_idle() -> bool:
        if any(one.status == psutil.CONN_ESTABLISHED for one in process.net_connections("tcp")):
            os.utime(last_used)
        return time.time() - last_used.stat().st_mtime > seconds

    while process.is_running():
        if is_idle():
            # Imported late: the driver would multiply this process's memory.
            from fgkg.server.local import LocalServer

            server = LocalServer(home)
            with server.lock():
                if server.process() == process and is_idle():
                    server.stop()
                    return
        time.sleep(_SECONDS_BETWEEN_CHECKS)


if __name__ == "__main__":
    with suppress(FileNotFoundError, psutil.Error):
        watch(Path(sys.argv[1]), Path(sys.argv[2]), psutil.Process(int(sys.argv[3])), float(sys.argv[4]))

"""The private Neo4j server: one process for each home folder, shared by commands and outliving them."""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil
from filelock import BaseFileLock, FileLock

from fgkg.domain.errors import DatabaseError
from fgkg.graph.database import Login
from fgkg.server.configuration import HOST, USERNAME, configure, create_password, write_private
from fgkg.server.jars import ready_library

IDLE_SECONDS = 30 * 60
_SECONDS_TO_START = 900  # recovery after a crash replays the log, which can take minutes
_HOME_OPTION = "--home-dir="
log = logging.getLogger(__name__)


class LocalServer:
    """The server of one home folder. server.json holds its port, and its process id once it answers."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / "neo4j"
        self.data = self.folder / "data"
        self.password_file = self.data / "password"
        self.log_file = self.folder / "console.log"
        self._state_file = self.folder / "server.json"
        self._last_used = self.folder / "last-used"

    def start(self) -> Login:
        """Starts the server unless it is running, and waits until it answers.

        It stops by itself after `IDLE_SECONDS` without a client, unless `keep_running` is called.
        """
        with suppress(FileNotFoundError):
            os.utime(self._last_used)
        if not self.pid():
            with self.lock():
                # Another command may have started it meanwhile, or was killed while it waited for it.
                process = self.process() or self._launch(self._state().get("port", 0))
                self._wait_until_ready(process)
                self._save_state(port=self._state()["port"], pid=process.pid)
        return self.login()

    def keep_running(self) -> None:
        """Starts the server unless it is running, and keeps it from stopping when idle."""
        with self.lock():
            self.start()
            self._last_used.unlink(missing_ok=True)

    def stop(self, timeout: float = 120) -> bool:
        """Returns whether it was running. After `timeout` seconds it is killed, which loses no commit."""
        with self.lock():
            process = self.process()
            if process is None:
                return False
            deadline = time.monotonic() + timeout
            with suppress(psutil.NoSuchProcess):
                process.terminate()  # on Windows this kills it too, and the next start recovers
                while _is_alive(process):
                    if time.monotonic() > deadline:
                        process.kill()
                    time.sleep(0.1)
            return True

    def kill(self) -> None:
        """Ends it at once. After a failed write, Neo4j neither works nor shuts down."""
        self.stop(timeout=0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the server and keeps other commands waiting. If it was running, it runs again afterwards."""
        with self.lock():
            resume = self.start if self._last_used.exists() else self.keep_running
            was_running = self.stop()
            try:
                yield
            finally:
                if was_running:
                    resume()

    @contextmanager
    def started_privately(self) -> Iterator[Login]:
        """Runs the stopped server on a new port, which no other client knows, until the block ends."""
        with self.lock():
            usual_port = self._state().get("port", 0)
            try:
                self._wait_until_ready(self._launch(preferred_port=0))
                yield self.login()
            finally:
                self.stop()
                self._save_state(port=usual_port)

    def login(self) -> Login:
        password = self.password_file.read_text().strip()
        return Login(f"bolt://{HOST}:{self._state()['port']}", USERNAME, password)

    def pid(self) -> int | None:
        """The id of the server's process, or None if it is stopped or still starting."""
        pid = self._state().get("pid")
        return pid if pid and self._is_ours(pid) else None

    def process(self) -> psutil.Process | None:
        """The server's process, even if it is still starting."""
        pid = self.pid() or next(filter(self._is_ours, psutil.pids()), None)
        return psutil.Process(pid) if pid else None

    def advice(self) -> str:
        return f"its disk has {shutil.disk_usage(self.folder).free / 1e6:,.0f} MB free; see {self.log_file}"

    def lock(self) -> BaseFileLock:
        """The lock on starting and stopping the server. The thread that holds it may take it again."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / "server.lock", is_singleton=True)

    def _is_ours(self, pid: int) -> bool:
        """Whether that process serves this folder, whose letter case may vary on macOS and Windows."""
        ours = f"{_HOME_OPTION}{self.folder}".casefold()
        try:
            named = [word for word in psutil.Process(pid).cmdline() if word.casefold() == ours]
            return any(self.folder.samefile(word.removeprefix(_HOME_OPTION)) for word in named)
        except psutil.Error, OSError:
            return False

    def _state(self) -> dict[str, int]:
        try:
            return dict(json.loads(self._state_file.read_text()))
        except FileNotFoundError, ValueError:
            return {}

    def _save_state(self, **state: int) -> None:
        write_private(self._state_file, json.dumps(state))

    def _launch(self, preferred_port: int) -> psutil.Process:
        library = ready_library()
        log.info("Starting the local Neo4j server.")
        port = _free_port(preferred_port)
        self._save_state(port=port)
        if not self.password_file.exists():
            create_password(self.password_file)
        self._last_used.touch()
        command = [*configure(self.folder, library, port), f"{_HOME_OPTION}{self.folder}"]
        with self.log_file.open("wb") as output:
            process = _run_detached(command, self.folder, output)
        watched = map(str, [self.home, self._last_used, process.pid, IDLE_SECONDS])
        # Its working folder is the root, as Windows cannot remove a folder that a process is in.
        _run_detached([sys.executable, "-P", "-m", "fgkg.server.idle", *watched], Path(self.home.anchor))
        return process

    def _wait_until_ready(self, process: psutil.Process) -> None:
        """Waits for the port, which Neo4j opens only after it has recovered its databases."""
        port, deadline = self._state()["port"], time.monotonic() + _SECONDS_TO_START
        while not _answers(port):
            if not _is_alive(process) or time.monotonic() > deadline:
                raise DatabaseError(f"the local Neo4j server did not start; {self.advice()}")
            time.sleep(0.1)


def _run_detached(
    command: list[str], folder: Path, output: BinaryIO | int = subprocess.DEVNULL
) -> psutil.Process:
    """Starts a process that neither Ctrl-C nor closing the terminal reaches."""
    windows_flags = 0
    if sys.platform == "win32":
        windows_flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    return psutil.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
        creationflags=windows_flags,
    )


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _is_alive(process: psutil.Process) -> bool:
    """Whether it may hold the store's lock, as a Java zombie does until its last other thread has ended."""
    try:
        is_zombie = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return bool(process.is_running()) and not is_zombie
    except psutil.NoSuchProcess:
        return False


def _free_port(preferred: int) -> int:
    """A free port, if possible the one used last time, so that other tools' saved connections still work."""
    try:
        probe = socket.create_server((HOST, preferred))
    except OSError:
        probe = socket.create_server((HOST, 0))
    with probe:
        return int(probe.getsockname()[1])

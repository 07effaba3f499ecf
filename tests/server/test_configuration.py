"""The settings that the local server starts with."""

import pytest

from fgkg.domain import machine
from fgkg.server.configuration import configure


@pytest.mark.parametrize(("limit", "page_cache"), [(str(2 * 2**30), "512m"), ("max", "4096m")])
def test_memory_is_sized_by_a_containers_limit(tmp_path, monkeypatch, limit, page_cache):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "_MEMORY_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
    memory = machine.psutil.virtual_memory()._replace(total=16 * 2**30)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: memory)
    command = configure(tmp_path, tmp_path, 7687)
    assert ("-Xmx2048m" if limit == "max" else "-Xmx1024m") in command
    assert f"server.memory.pagecache.size={page_cache}\n" in (tmp_path / "conf" / "neo4j.conf").read_text()


def test_the_users_settings_win_as_notepad_saves_them(tmp_path):
    text = "server.memory.heap.max_size = 3g\r\n  # server.http.enabled=true\r\n"
    (tmp_path / "settings.conf").write_bytes(text.encode("utf-8-sig"))
    assert "-Xmx3g" in configure(tmp_path, tmp_path, 7687)
    assert "server.http.enabled=true" not in (tmp_path / "conf" / "neo4j.conf").read_text()


def test_threads_are_as_many_as_the_cores_that_may_be_used(monkeypatch):
    monkeypatch.setattr(machine.os, "environ", {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "7"})
    machine.limit_library_threads()
    assert [machine.os.environ[name] for name in machine.THREAD_VARIABLES] == ["7", "1"]

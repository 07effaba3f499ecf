"""The local server's life. These tests have a server of their own, and each may stop or kill it."""

import hashlib
import http.server
import json
import resource
import signal
import socket
import stat
import threading
import zipfile

import psutil
import pytest
from builders import count, snapshot, street, write_labelled_photos, write_photo
from conftest import separate_server
from processes import finish, start_fgkg, wait_until

import fgkg
from fgkg import DatabaseError
from fgkg.graph.database import rows
from fgkg.ingest.uploads import upload_folder
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.server.jars import Jar, fetch_jars
from fgkg.server.local import LocalServer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with separate_server(tmp_path_factory.mktemp("my hôme")) as server:
        yield server


@pytest.fixture
def client(server, request):
    with fgkg.connect(f"for {request.node.name}") as client:
        yield client


def servers_in(folder):
    marker = f"--home-dir={folder}"
    return [found for found in psutil.process_iter(["cmdline"]) if marker in (found.info["cmdline"] or [])]


def test_two_first_commands_share_one_private_server(server, run):
    assert run.rows("db", "status")[0]["running"] is False
    commands = [
        start_fgkg("query", "MATCH (c:Color) RETURN count(c) AS n", "--format", "json") for _ in range(2)
    ]
    assert [json.loads(finish(command).stdout) for command in commands] == [[{"n": 12}]] * 2

    (process,) = servers_in(server.folder)
    (status,) = run.rows("db", "status", "--show-password")
    connections = process.net_connections("inet")
    assert {connection.laddr.ip.removeprefix("::ffff:") for connection in connections} == {"127.0.0.1"}
    assert [f"bolt://127.0.0.1:{one.laddr.port}" for one in connections if one.status == "LISTEN"] == [
        status["uri"]
    ]
    assert stat.S_IMODE(server.password_file.stat().st_mode) == 0o600
    assert status["password"] not in run("db", "status").output + " ".join(process.cmdline())
    assert all(
        check["ok"] for check in run.rows("doctor", "--device", "cpu") if "folder" not in check["name"]
    )


def test_the_server_itself_reads_no_files(client, tmp_path):
    (tmp_path / "own.csv").write_text("a,b\n")
    with pytest.raises(DatabaseError, match="Cannot load from URL"):
        client.database.read("LOAD CSV FROM $url AS line RETURN line", url=(tmp_path / "own.csv").as_uri())


def test_a_newer_schema_is_refused(client, run):
    def set_version(version):
        client.database.write(lambda tx: rows(tx, "MATCH (s:Fgkg:Schema) SET s.version = $v", v=version))

    (known,) = client.query("MATCH (s:Fgkg:Schema) RETURN s.version AS version")
    set_version(99)
    try:
        assert "upgrade fgkg" in run("query", "RETURN 1", exit_code=1).stderr
    finally:
        set_version(known["version"])


def test_ingest_outlives_a_killed_server(client, server, tmp_path):
    labels = write_labelled_photos(tmp_path, range(200))
    ingest = start_fgkg("ingest", "--annotations", labels, "--collection", client.collection)
    wait_until(lambda: count(client, "Image"))
    server.process().send_signal(signal.SIGKILL)
    finish(ingest)
    clean = client.in_collection("clean after the kill")
    clean.ingest(annotations=labels)
    assert snapshot(client) == snapshot(clean)


def test_a_full_disk_loses_nothing(client, server, tmp_path, monkeypatch):
    client.ingest(annotations=write_labelled_photos(tmp_path, range(5)))
    labels = write_labelled_photos(tmp_path, range(20))
    # From now on none of the server's files can grow, and the restart that fgkg tries does not cure that.
    server.process().rlimit(resource.RLIMIT_FSIZE, (0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(LocalServer, "kill", lambda *_: None)
        with pytest.raises(DatabaseError, match=r"cannot write to its store; its disk has .* MB free"):
            client.ingest(annotations=labels)

    assert client.ingest(annotations=labels).counts["photos unchanged"] == 5
    clean = client.in_collection("clean after the full disk")
    clean.ingest(annotations=labels)
    assert snapshot(client) == snapshot(clean)


def test_backup_and_restore(client, run, tmp_path):
    upload = write_photo(upload_folder(client.collection) / "id" / "photo.png", 1)
    write_scenes(client.database, client.collection, [street("a")])
    client.query("CREATE (:Note {day: date('2020-02-03')})", write=True)
    before, file = snapshot(client), tmp_path / "graph.zip"
    run("db", "stop")
    run("db", "backup", file)
    assert "exists" in run("db", "backup", file, exit_code=1).stderr
    assert not [name for name in zipfile.ZipFile(file).namelist() if "password" in name or "system" in name]

    write_scenes(client.database, client.collection, [street("b")])
    assert "--replace" in run("db", "restore", file, exit_code=1).stderr
    (tmp_path / "cut.zip").write_bytes(file.read_bytes()[:-5000])
    assert (
        "not a whole fgkg backup"
        in run("db", "restore", tmp_path / "cut.zip", "--replace", exit_code=1).stderr
    )
    assert count(client, "Image") == 2

    upload.unlink()
    run("db", "restore", file, "--replace")
    assert upload.exists()
    assert snapshot(client) == before
    assert client.query("MATCH (n:Note) RETURN n.day AS day") == [{"day": "2020-02-03"}]
    assert len(client.query("similar-garments", garment="a-0", limit=2)) == 2


@pytest.fixture
def own_server(server, home, monkeypatch):
    """This module's server, named as a user names theirs."""
    login = server.start()
    monkeypatch.setenv("FGKG_HOME", str(home / "unused"))
    monkeypatch.setenv("NEO4J_URI", login.uri)
    monkeypatch.setenv("NEO4J_USERNAME", login.username)
    monkeypatch.setenv("NEO4J_PASSWORD", login.password)
    monkeypatch.setenv("NEO4J_DATABASE", "neo4j")
    yield
    assert not (home / "unused").exists()


def test_other_data_on_a_server_of_ones_own_survives(own_server, run, tmp_path):
    theirs = "MATCH (n) WHERE NOT n:Fgkg RETURN n, [(n)-[r]->() | r] AS edges ORDER BY n.n"
    with fgkg.connect(run.collection) as client:
        client.query(
            """
            CREATE (:Product {n: 1, id: 'A', uid: 'Product/' + $collection + '/A', collection: $collection,
              category: 'coat', embedding: [1.0]})-[:IS_A]->(:Category {n: 2, name: 'coat'})
              -[:WORN_WITH {collection: $collection}]->
              (:Garment {n: 3, collection: $collection, category: 'coat'})
            """,
            write=True,
        )
        before = client.query(theirs)
        (tmp_path / "shop.csv").write_text("id,title,category\nA,Wool coat,coat\n")
        run("ingest", "--annotations", write_labelled_photos(tmp_path, [1]))
        run("ingest", tmp_path / "shop.csv", "--sync")
        assert client.query("categories")[0] == {"category": "coat", "garments": 1, "products": 1}
        indexed = client.query("SHOW INDEXES YIELD labelsOrTypes, properties")
        shared = [
            row for row in indexed for name in row["labelsOrTypes"] or [] if not name.startswith("Fgkg")
        ]
        # An index holds only what has all its properties, so their own OVER edges stay out of it.
        assert shared == [{"labelsOrTypes": ["OVER"], "properties": ["fgkg_pair", "score"]}]
        run("delete", "--all", "--yes")
        assert client.query(theirs) == before
    assert run.rows("db", "status")[0]["server"] == "own"
    assert "of your own" in run("db", "stop", exit_code=1).stderr


def test_a_wrong_password_or_a_dead_server_is_one_line(own_server, run, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "neo4j")
    (line,) = finish(start_fgkg("query", "summary"), exit_code=1).stderr.splitlines()
    assert "refused the login" in line
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEO4J_URI", f"bolt://127.0.0.1:{silent.getsockname()[1]}")
        (line,) = finish(start_fgkg("query", "summary"), exit_code=1).stderr.splitlines()
    assert "cannot reach Neo4j" in line
    monkeypatch.setenv("NEO4J_URI", "my server")
    assert "should look like" in run("query", "summary", exit_code=1).stderr


def test_a_download_that_is_cut_short_or_wrong_is_never_used(tmp_path, monkeypatch):
    content = b"a jar" * 10_000
    cut, wrong = content[:1000], content.upper()
    replies = [cut] * 3 + [wrong] * 3 + [cut, content]

    class Mirror(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.endswith(".jar"):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(replies.pop(0))

    jar = Jar(hashlib.sha256(content).hexdigest(), "org.example", "part", "1.0")
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        monkeypatch.setenv("FGKG_MAVEN_URL", f"http://127.0.0.1:{mirror.server_port}")
        for cause in ("cannot download", "pinned SHA-256"):
            with pytest.raises(DatabaseError, match=cause):
                fetch_jars([jar], tmp_path)
            assert not list(tmp_path.rglob("*.jar"))
        fetch_jars([jar], tmp_path)
        mirror.shutdown()
    fetch_jars([jar], tmp_path)
    assert (tmp_path / jar.name).read_bytes() == content

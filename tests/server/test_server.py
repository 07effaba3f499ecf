"""The local server's life. These tests have a server of their own, and each may stop or kill it."""

import hashlib
import http.server
import json
import resource
import shutil
import signal
import socket
import stat
import threading
import time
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
from fgkg.server import local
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


def whole_graph(client):
    """Every node, relationship, index and constraint, with each property's type, but without Neo4j's ids."""
    values = """[key IN keys(x) | [key, valueType(x[key]),
      [item IN [] + x[key] | toString(item)]]] AS values"""
    found = client.database.read(f"MATCH (x) RETURN labels(x) AS names, {values}")
    found += client.database.read(
        f"MATCH (a)-[x]->(b) RETURN [type(x)] AS names, a.uid, a.text, b.uid, a = b, {values}"
    )
    lines = [repr(row | {"names": sorted(row["names"]), "values": sorted(row["values"])}) for row in found]
    for schema in ("INDEXES YIELD state,", "CONSTRAINTS YIELD"):
        lines += map(repr, client.database.read(f"SHOW {schema} createStatement"))
    return sorted(lines)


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


OWN_DATA = """
WITH {
  flag: true, whole: -9223372036854775808, fraction: 0.1, text: 'é\\n"`', empty: [], bytes: $bytes,
  flags: [true], wholes: [1, 2], fractions: [0.1, 1.0 / 0], texts: ['a', ''],
  doubles: [n IN range(1, 100) | n / 10.0], singles: [n IN range(1, 100) | n / 4.0],
  zeros: [n IN range(1, 100) | 0.0], counts: range(1, 100),
  day: date('2020-02-03'), far: date('+123456-02-03'), days: [date('2020-02-03')],
  clock: localtime('01:02:03.000000004'), clocks: [time('01:02+05:30'), time('23:59:59.5-01:00')],
  moment: localdatetime('-0044-03-15T11:00'), offset: datetime('2020-02-03T04:05:06.000000007+01:00'),
  repeated_hour: [hours IN [0, 1] |
    datetime('2020-10-25T02:30+02:00[Europe/Berlin]') + duration({hours: hours})],
  spans: [duration({months: -14, days: 3, seconds: -1, nanoseconds: 5}), duration('PT0S')],
  flat: point({x: 1.5, y: 2}), solid: point({x: 1, y: 2, z: 3}),
  places: [point({latitude: 1, longitude: 2})], peak: point({latitude: 1, longitude: 2, height: 3}),
  `odd ``key`: 1
} AS values
MATCH (image:Image {collection: $collection})
CREATE (note:Note:`My ``notes`)-[about:`IS ABOUT`]->(image), (bare)-[:SELF]->(bare), (bare)-[:SELF]->(bare)
SET note = values, about = values
"""
OWN_SCHEMA = [
    "CREATE CONSTRAINT one_note FOR (n:Note) REQUIRE n.text IS UNIQUE",
    "CREATE POINT INDEX `my places` FOR (n:Note) ON n.flat",
    "CREATE INDEX by_day FOR ()-[r:`IS ABOUT`]-() ON r.day",
    "CREATE FULLTEXT INDEX words FOR (n:Note) ON EACH [n.text] "
    "OPTIONS {indexConfig: {`fulltext.analyzer`: 'french'}}",
]


def test_backup_and_restore(client, server, run, tmp_path):
    upload = write_photo(upload_folder(client.collection) / "id" / "photo.png", 1)
    write_scenes(client.database, client.collection, [street("a")])
    client.database.write(lambda tx: rows(tx, OWN_DATA, bytes=b"\x00\xff", collection=client.collection))
    for statement in OWN_SCHEMA:
        client.database.write(lambda tx, statement=statement: rows(tx, statement))
    client.database.read("CALL db.awaitIndexes()")
    forgotten = client.in_collection("forgotten")
    write_scenes(client.database, "forgotten", [street("zebulonia")])
    forgotten.delete_collection()
    before, uri, file = whole_graph(client), client.db_status().uri, tmp_path / "graph.zip"
    client.database.write(lambda tx: rows(tx, "CREATE (:FgkgChange {uids: ['Product/a/zebulonia']})"))
    run("db", "backup", file)
    assert client.db_status().uri == uri
    assert "exists" in run("db", "backup", file, exit_code=1).stderr
    with zipfile.ZipFile(file) as archive:
        contents = b"".join(map(archive.read, archive.namelist()))
    assert client.collection.encode() in contents
    assert not [
        word for word in ("forgotten", "zebulonia", server.login().password) if word.encode() in contents
    ]

    write_scenes(client.database, client.collection, [street("b")])
    assert "--replace" in run("db", "restore", file, exit_code=1).stderr
    cut = tmp_path / "cut.zip"
    cut.write_bytes(file.read_bytes()[:-5000])
    assert "not a whole fgkg backup" in run("db", "restore", cut, "--replace", exit_code=1).stderr
    assert count(client, "Image") == 2

    upload.unlink()
    run("db", "restore", file, "--replace")
    assert upload.exists()
    assert whole_graph(client) == before
    assert client.database.read("MATCH (n:Note) RETURN n.bytes AS bytes") == [{"bytes": b"\x00\xff"}]
    assert len(client.query("similar-garments", garment="a-0", limit=2)) == 2
    assert not (server.folder / "incoming").exists()


def test_only_a_server_that_nobody_asked_for_or_uses_stops(server, monkeypatch):
    def watchers():
        found = psutil.process_iter(["cmdline"])
        return [
            one for one in found if {"fgkg.server.idle", str(server.home)} <= set(one.info["cmdline"] or [])
        ]

    # Long enough for a busy machine to connect to the server that it has just started.
    monkeypatch.setattr(local, "IDLE_SECONDS", 10)
    server.stop()
    with fgkg.connect() as client:
        client.query("RETURN 1")
        pid = server.pid()
        time.sleep(14)
        assert server.pid() == pid
    wait_until(lambda: not server.process())

    server.keep_running()
    wait_until(lambda: not watchers())
    assert server.pid()


def test_the_server_is_found_by_another_spelling_of_its_folder(server):
    """As on macOS and Windows, where letter case does not matter."""
    server.start()
    other = server.home.with_name(server.home.name.upper())
    (other / "neo4j").mkdir(parents=True)
    assert LocalServer(other).process() is None
    shutil.rmtree(other)
    other.symlink_to(server.home)
    assert LocalServer(other).pid() == server.pid()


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
    theirs = "MATCH (n) WHERE n.n IS NOT NULL RETURN n, [(n)-[r]->() | r] AS edges ORDER BY n.n"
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
        before = client.query(theirs, all_collections=True)
        assert len(before) == 3
        (tmp_path / "shop.csv").write_text("id,title,category\nA,Wool coat,coat\n")
        run("ingest", "--annotations", write_labelled_photos(tmp_path, [1]))
        run("ingest", tmp_path / "shop.csv", "--sync")
        assert client.query("categories")[0] == {"category": "coat", "garments": 1, "products": 1}
        # The backup test leaves indexes of a user's own on this server.
        indexed = client.database.read(
            "SHOW INDEXES YIELD name, labelsOrTypes, properties WHERE NOT name IN $theirs "
            "RETURN labelsOrTypes, properties",
            theirs=["one_note", "my places", "by_day", "words"],
        )
        shared = [
            row for row in indexed for name in row["labelsOrTypes"] or [] if not name.startswith("Fgkg")
        ]
        # An index holds only what has all its properties, so their own OVER edges stay out of it.
        assert shared == [
            {"labelsOrTypes": ["OVER"], "properties": ["collection", "outer", "inner", "score"]}
        ]
        run("delete", "--all", "--yes")
        assert client.query(theirs, all_collections=True) == before
    assert run.rows("db", "status")[0]["server"] == "own"
    assert "of your own" in run("db", "stop", exit_code=1).stderr


def test_reads_on_a_server_of_ones_own_wait_for_earlier_writes(own_server, run):
    with fgkg.connect(run.collection) as client:
        bookmarks = client.database.driver.execute_query_bookmark_manager
        seen = [set(bookmarks.get_bookmarks())]
        write_scenes(client.database, client.collection, [street("a")])
        seen.append(set(bookmarks.get_bookmarks()))
        client.query("MATCH (i:Image {collection: $collection}) SET i.note = 'mine'", write=True)
        seen.append(set(bookmarks.get_bookmarks()))
    assert set() != seen[0] != seen[1] != seen[2]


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

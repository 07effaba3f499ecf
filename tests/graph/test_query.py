import csv
import io
import json

import pytest
from builders import garment, scene, street, vector, write_labelled_photos
from PIL import ExifTags, Image

from fgkg import DatabaseError, InputError
from fgkg.graph.named_queries import named_queries
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.ingest.writes.settle import settle


@pytest.fixture(scope="module")
def client(new_client):
    client = new_client()
    lookalike = garment(
        "plain-0", "coat", (0, 0, 99, 99), "black", score=0.5, embedding=vector("a-0") + vector("x")
    )
    scenes = [street("a"), street("b", coat_color="red"), scene("plain", [lookalike]), scene("empty")]
    write_scenes(client.database, client.collection, scenes)
    settle(client.database, client.collection)
    return client


NAMED = [
    ("summary", {}, "count", [4, 7, 4, 2, 0, 2]),
    ("categories", {}, "garments", [3, 2, 2]),
    ("colors", {"category": "coat"}, "color", ["black", "red"]),
    ("attributes", {"category": "top"}, "attribute", ["stripe"]),
    ("garments", {"category": "coats", "color": "black"}, "garment", ["a-0", "plain-0"]),
    ("garments", {"category": "trousers", "attribute": "striped"}, "garment", []),
    ("with-part", {"category": "coat", "color": "black", "part": "pockets"}, "path", ["/photos/a.jpg"]),
    ("layered", {"outer": "coat", "inner": "top"}, "score", [0.7, 0.7]),
    ("layered", {"outer": "top", "inner": "coat"}, "path", []),
    ("worn-with", {"category": "coat"}, "category", ["pants", "top"]),
    ("photo", {"image": street("a").id}, "parts", [["pocket", "pocket"], [], []]),
    ("similar-garments", {"garment": "a-0", "limit": 1}, "garment", ["plain-0"]),
    ("uncertain", {"category": "coat", "limit": 1}, "garment", ["plain-0"]),
    ("no-garments", {}, "path", ["/photos/empty.jpg"]),
    ("outfits-with", {"id": "a-1"}, "items", [["a-0", "a-2"]]),
]


@pytest.mark.parametrize(("name", "parameters", "column", "expected"), NAMED)
def test_named_queries(run, name, parameters, column, expected):
    options = [word for key, value in parameters.items() for word in ("--param", f"{key}={value}")]
    assert [row[column] for row in run.rows("query", name, *options)] == expected


def test_the_named_queries_about_files_and_collections(new_client, tmp_path):
    client = new_client()
    client.ingest(annotations=write_labelled_photos(tmp_path, [1]))
    (tmp_path / "2.png").write_bytes((tmp_path / "1.png").read_bytes())
    client.ingest(annotations=write_labelled_photos(tmp_path, [1, 2]))
    assert client.query("duplicates")[0]["paths"] == [str(tmp_path / "1.png"), str(tmp_path / "2.png")]
    assert len(client.query("photo", image=str(tmp_path / "2.png"))) == 2
    assert {"collection": client.collection, "images": 1, "products": 0} in client.query("collections")


def test_a_trend_goes_by_when_photos_were_taken_and_products_listed(new_client, tmp_path):
    client, exif = new_client(), Image.Exif()
    labels = write_labelled_photos(tmp_path, [1])
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:03:09 14:00:00"
    Image.open(tmp_path / "1.png").copy().save(tmp_path / "1.png", exif=exif.tobytes())
    client.ingest(annotations=labels)
    rows = [
        "A,Coat,Red,2024-03-01",
        "B,Coat,Blue,2024-04-02",
        "C,Coat,Red,2024-04-30",
        "D,Cap,Red,2024-04-03",
    ]
    (tmp_path / "feed.csv").write_text("\n".join(["id,title,color,created_at", *rows]))
    client.ingest(tmp_path / "feed.csv")

    def trend(**parameters):
        return [tuple(row.values()) for row in client.query("trend", parameters)]

    assert trend(category="coats") == [("2024-03", 3, 2, 0.667), ("2024-04", 3, 2, 0.667)]
    assert trend(category="coat", color="red") == [("2024-03", 2, 1, 0.5), ("2024-04", 2, 1, 0.5)]


def test_lift_compares_pairs_with_chance(new_client, tmp_path):
    client = new_client()
    products = [
        f"{color}-{kind},{kind},{color}" for color in ("red", "blue") for kind in ("top", "skirt", "hat")
    ]
    (tmp_path / "feed.csv").write_text("\n".join(["id,category,color", *products]))
    client.ingest(tmp_path / "feed.csv")
    for outfit in ("red-top red-skirt", "red-top red-hat", "blue-top blue-skirt", "red-top blue-hat"):
        client.save_outfit(outfit.split())
    # Five of the eight items are red, so chance pairs two reds 25 times in 64. Here it is 1 in 2.
    assert [tuple(row.values()) for row in client.query("lift", by="colour", min_pairs=1)] == [
        ("blue", "blue", 1, 1.78),
        ("red", "red", 2, 1.28),
        ("blue", "red", 1, 0.53),
    ]


def test_similar_garments_are_never_short_while_there_are_more(client):
    assert len(client.query("similar-garments", garment="a-0", limit=50)) == 6


@pytest.mark.parametrize("query", named_queries().values(), ids=list(named_queries()))
def test_no_named_query_scans_a_label(client, query):
    steps = client.query(f"EXPLAIN {query.cypher}", query.defaults | dict.fromkeys(query.required, "x"))
    scanned = [step["details"] for step in steps if "Scan" in step["operator"]]
    assert scanned == (["c:Collection"] if query.name == "collections" else [])


@pytest.mark.parametrize("name", ["garments", "with-part", "layered", "uncertain"])
def test_a_lookup_stops_at_its_limit_without_sorting_the_category(client, name):
    query = named_queries()[name]
    operators = [step["operator"].strip() for step in client.query(f"EXPLAIN {query.cypher}", query.defaults)]
    # The steps are listed from the last. Only the few rows of each category's own limit are sorted.
    assert {"Sort", "Top"}.isdisjoint(operators[operators.index("Limit") :])


def test_mistakes_with_named_queries_say_what_is_possible(run):
    assert "with-part" in run("query", "with-prat", exit_code=1).stderr
    assert "it takes category" in run("query", "garments", "-p", "colour=red", exit_code=1).stderr
    assert "needs the parameter 'garment'" in run("query", "similar-garments", exit_code=1).stderr
    assert "should be like 25" in run("query", "garments", "-p", "limit=many", exit_code=1).stderr
    run("query", "garments", "-p", "limit", exit_code=2)
    assert len(run.rows("query", "--list")) >= 10


def test_formats(run):
    cypher = (
        "RETURN $text AS text, $number AS number, [1, 2] AS list, date('2020-02-03') AS day, 0.0 / 0.0 AS nan"
    )
    arguments = ["query", cypher, "--all-collections", "-p", "text==1+'é'\x1b", "-p", "number=-2"]
    row = {"text": "=1+'é'\x1b", "number": -2, "list": [1, 2], "day": "2020-02-03", "nan": None}
    assert run.rows(*arguments) == [row]
    assert json.loads(run(*arguments, "--format", "jsonl").stdout) == row
    table = list(csv.reader(io.StringIO(run(*arguments, "--format", "csv").stdout)))
    assert table == [list(row), ["'=1+'é'\x1b", "-2", "[1, 2]", "2020-02-03", ""]]
    assert "=1+'é'\\x1b  -2" in run(*arguments).stdout
    assert run.rows("query", "-", "--all-collections", input="UNWIND [] AS x RETURN x") == []


def test_nodes_and_paths_come_without_their_vectors(client):
    (row,) = client.query(
        "MATCH p = (:Fgkg:Garment {collection: $collection, id: 'a-0'})-[:OVER]->() RETURN p"
    )
    coat, over, top = row["p"]
    assert (coat["category"], over["type"], top["category"]) == ("coat", "OVER", "top")
    assert "embedding" not in coat


def test_writing_needs_the_flag(client, run):
    cypher = (
        "MATCH (g:Fgkg:Garment {collection: $collection, id: 'b-2'}) SET g.note = 'hem' RETURN g.note AS note"
    )
    assert "--write" in run("query", cypher, exit_code=1).stderr
    assert not client.query("MATCH (g:Garment {collection: $collection, note: 'hem'}) RETURN g")
    revision = client.database.revision(client.collection)
    assert run.rows("query", cypher, "--write") == [{"note": "hem"}]
    assert client.database.revision(client.collection) != revision


@pytest.mark.parametrize(
    "cypher",
    [
        "CALL () { CREATE (:Probe) } RETURN 1",
        "PROFILE CREATE (:Probe)",
        "CREATE INDEX probe FOR (n:Probe) ON (n.x)",
        "TERMINATE TRANSACTIONS 'neo4j-transaction-0'",
        "DROP USER nobody IF EXISTS",
    ],
)
def test_other_changes_are_refused_too(client, cypher):
    with pytest.raises(InputError, match="--write"):
        client.query(cypher)


@pytest.mark.parametrize(
    "cypher",
    [
        "LOAD CSV FROM $url AS line RETURN line",
        "load /* x */ csv FROM $url AS line RETURN line",
        "\\u004cOAD CSV FROM $url AS line RETURN line",
        "RETURN COLLECT { LOAD CSV FROM $url AS line RETURN line }",
        "RETURN 'a\\\\' AS x // '\nUNION LOAD CSV FROM $url AS x RETURN x",
        "CALL apoc.load.json($url)",
        "CALL `apoc` . load.`json`($url)",
        "RETURN apoc.cypher.runFirstColumnSingle('', {})",
        "CALL dbms.listConfig",
    ],
)
def test_a_query_reads_no_files(client, cypher, tmp_path):
    with pytest.raises(InputError, match="is not allowed"):
        client.query(cypher, url=(tmp_path / "own.csv").as_uri(), write=True)


def test_the_guard_passes_ordinary_cypher(client):
    cypher = """
        CALL db.labels() YIELD label // LOAD CSV
        WITH 'LOAD CSV a.b(' AS call, {load: {csv: 1}} AS m, duration.between(date(), date()) AS d LIMIT 1
        RETURN call AS text, m.load.csv + (1) AS two
    """
    assert client.query(cypher, all_collections=True) == [{"text": "LOAD CSV a.b(", "two": 2}]


def test_a_slow_query_times_out(client):
    with pytest.raises(DatabaseError, match=r"more than 0\.5 s"):
        client.query(
            "UNWIND range(1, 1000000) AS a UNWIND range(1, 1000000) AS b RETURN sum(a % b)",
            timeout=0.5,
            all_collections=True,
        )


def test_a_syntax_error_is_one_line(run):
    assert len(run("query", "MATCH (n RETURN n", exit_code=1).stderr.splitlines()) == 1

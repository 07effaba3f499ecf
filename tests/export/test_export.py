import csv
import io
import json
import subprocess
import sys

import networkx
import numpy as np
import pytest
from builders import street, vector
from PIL import Image
from pycocotools.coco import COCO

from fgkg import InputError
from fgkg.domain.geometry import encode_mask
from fgkg.domain.scene import SceneGraph
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.ingest.writes.settle import settle
from fgkg.readers.photos import photo_id

pytestmark = pytest.mark.models
MASK = np.tri(400, 200, dtype=bool)


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    """One photo of a coat, a top and pants; two products; a test outfit."""
    client, folder = new_client(), tmp_path_factory.mktemp("shop")
    Image.new("RGB", (200, 400)).save(folder / "a.png")
    known = {"id": photo_id(folder / "a.png"), "path": str(folder / "a.png"), "model": client.vision.model}
    scene = street("a").model_copy(update=known)
    scene.garments[0].mask = encode_mask(MASK)
    write_scenes(client.database, client.collection, [scene])
    (folder / "feed.csv").write_text(
        'id,title,category,image\n007,"=1+1, é",Coats,a.png\n8,Robe,kimono,\n', "utf-8"
    )
    (folder / "test.json").write_text('["007", "8"]')
    client.ingest(folder / "feed.csv", folder / "test.json")
    return client


def test_tags_are_safe_in_a_spreadsheet_and_say_what_was_predicted(shop, run, tmp_path):
    run("export", "tags", "--out", tmp_path / "tags.csv", "--collection", shop.collection)
    coat, kimono = csv.DictReader((tmp_path / "tags.csv").read_text("utf-8-sig").splitlines())
    assert (coat["id"], coat["title"]) == ("007", "'=1+1, é")
    assert (coat["tags"], coat["predicted"]) == ("coat|black|plain|pocket", "black|plain|pocket")
    assert kimono["tags"] == "kimono"
    assert [item.category for item in shop.tags("garments")] == ["coat", "top", "pants"]


def test_coco_loads_in_pycocotools_and_reads_back(shop, client, tmp_path):
    shop.export("coco", tmp_path / "labels.json")
    coco = COCO(tmp_path / "labels.json")
    (coat,) = coco.loadAnns(coco.getAnnIds(catIds=[9]))
    assert (coco.annToMask(coat) == MASK).all()
    assert (coat["bbox"], coat["area"]) == ([0, 20, 200, 280], MASK.sum())

    def content(scene):
        category = {garment.id: garment.category for garment in scene.garments}
        regions = [(r.category, r.box, r.mask, [a.name for a in r.attributes]) for r in scene.regions()]
        details = [([c.name for c in g.colors], [(p.name, p.x) for p in g.landmarks]) for g in scene.garments]
        links = [(category[link.subject], link.predicate, category[link.object]) for link in scene.relations]
        return regions, details, links, [[category[member] for member in outfit] for outfit in scene.outfits]

    assert not client.ingest(annotations=tmp_path / "labels.json").skipped
    assert content(next(client.scenes())) == content(next(shop.scenes()))


def test_scenes_are_json_lines(shop, run):
    (line,) = run("export", "scenes", "--embeddings", "--collection", shop.collection).stdout.splitlines()
    assert SceneGraph.model_validate_json(line).model_dump_json() == next(shop.scenes(True)).model_dump_json()
    assert "embedding" not in json.loads(run("export", "scenes", "--collection", shop.collection).stdout)
    assert list(shop.scenes(sources=["annotated"])) == []


def test_a_scene_draws_itself_in_a_notebook(shop):
    scene = shop.show(next(shop.scenes()).path)
    assert np.asarray(Image.open(io.BytesIO(scene._repr_png_()))).any()  # the photo itself is black
    assert scene.model_copy(update={"path": "moved.png"})._repr_png_() is None


def test_pyg_holds_this_collection_alone(shop, client, tmp_path):
    import torch

    write_scenes(client.database, client.collection, [street("b")])
    settle(client.database, client.collection)
    shop.export("pyg", tmp_path / "graph.pt")
    data = torch.load(tmp_path / "graph.pt", weights_only=False)
    assert data.validate()
    assert data["Garment"].ids == ["a-0", "a-1", "a-2"]
    assert data["Garment"].x[1].numpy() == pytest.approx(vector("a-1"))
    assert [data.classes[y] for y in data["Product"].y] == ["coat", "kimono"]
    assert data["Product"].has_x.tolist() == [True, False]
    assert data["Garment", "OVER", "Garment"].edge_index.tolist() == [[0], [1]]
    assert data["Category", "WORN_WITH", "Category"].num_edges == 6
    (held_out,) = data["Outfit", "CONTAINS", "Product"].edge_index[0].unique()
    assert data["Outfit"].test_mask[held_out]
    assert data["Outfit"].train_mask.sum() == 1


@pytest.mark.slow
def test_the_pyg_file_loads_in_a_fresh_interpreter(shop, tmp_path):
    shop.export("pyg", tmp_path / "graph.pt")
    script = (
        "import torch; data = torch.load('graph.pt', weights_only=False); print(type(data), data.num_edges)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    edges = sum(len(arrays["source"]) for arrays in shop.subgraph().edges.values())
    assert done.stdout.endswith(f".HeteroData'> {edges}\n"), done.stderr


def test_a_query_never_exports_another_collections_nodes(shop, client, tmp_path):
    (tmp_path / "feed.csv").write_text("id,title,category\n007,Sari,sari\nother,Jeans,pants\n")
    client.ingest(tmp_path / "feed.csv")
    names = {"names": [shop.collection, client.collection]}
    cypher = """MATCH (p:Fgkg)-[:IS_A]->(c) WHERE p.collection IN $names
        AND p.category IN ['coat', 'kimono', 'sari', 'pants'] AND p:Product RETURN p, c"""
    ids = shop.subgraph(cypher, names).ids
    assert ids == {"Category": ["coat", "kimono", "pants"], "Product": ["007", "8"]}
    with pytest.raises(InputError, match="should return nodes or paths of"):
        shop.subgraph("MATCH (p:Fgkg {uid: $uid}) RETURN p", {"uid": f"Product/{client.collection}/other"})


def test_graphml_opens_in_networkx(shop, tmp_path):
    count = shop.export("graphml", tmp_path / "graph.graphml")
    graph = networkx.read_graphml(tmp_path / "graph.graphml")
    assert len(graph) == count == sum(map(len, shop.subgraph().ids.values()))
    coat = graph.nodes["Product/007"]
    assert (coat["kind"], coat["label"], coat["fgkg_id"]) == ("Product", "=1+1, é", "007")
    assert graph.nodes["Garment/a-0"]["box"] == "0.0|20.0|200.0|300.0"
    over = [edge for *_, edge in graph.edges("Garment/a-0", data=True) if edge["kind"] == "OVER"]
    assert [(edge["weight"], edge["provenance"]) for edge in over] == [(0.7, "predicted")]
    assert not {"embedding", "mask"} & {key for _, values in graph.nodes(data=True) for key in values}


def test_a_query_or_a_source_cuts_a_subgraph(shop):
    parts = shop.subgraph("MATCH path = (:Garment {collection: $collection})-[:HAS_PART]->() RETURN path")
    assert parts.ids == {"Garment": ["a-0"], "Part": ["a-0-0", "a-0-1"]}
    assert list(parts.edges) == [("Garment", "HAS_PART", "Part")]
    stated = shop.subgraph(sources=["catalogue"])
    assert "Garment" not in stated.ids
    assert {kind for _, kind, _ in stated.edges} == {"IS_A", "PICTURED_IN", "CONTAINS"}


def test_dgl_loads_the_file_and_passes_messages(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("DGLBACKEND", "pytorch")
    dgl = pytest.importorskip("dgl", reason="DGL is not installed")
    shop.export("dgl", tmp_path / "graph.dgl")
    (graph,), _ = dgl.load_graphs(str(tmp_path / "graph.dgl"))
    graph.update_all(dgl.function.copy_u("x", "m"), dgl.function.sum("m", "h"), etype="OVER")
    assert graph.nodes["Garment"].data["h"][1].numpy() == pytest.approx(vector("a-0"))
    assert json.loads((tmp_path / "graph.dgl.json").read_text())["ids"]["Product"] == ["007", "8"]


def test_a_failed_export_keeps_the_old_file(shop, client, tmp_path):
    (tmp_path / "out").write_text("last night's")
    with pytest.raises(InputError, match="should return nodes or paths"):
        shop.export("pyg", tmp_path / "out", query="RETURN 1")
    with pytest.raises(InputError, match="is empty"):
        client.export("tags", tmp_path / "out")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["last night's"]

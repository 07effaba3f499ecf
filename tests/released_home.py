"""Run by test_upgrade.py with the first release's code: makes all that a user of it could have stored.

python released_home.py RELEASE_FOLDER

It fills FGKG_HOME, and leaves in the working folder a backup, trained weights and expected.json, which holds
what that code read back from them.
"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import savemat

import fgkg

NODES = "MATCH (n) RETURN coalesce(n.uid, n.text) AS key, labels(n) AS labels, properties(n) AS properties"
EDGES = """
MATCH (a)-[r]->(b)
RETURN coalesce(a.uid, a.text) + ' ' + type(r) + ' ' + b.uid + ' ' + coalesce(r.collection, '') AS key,
  properties(r) AS properties
"""
OUTFIT_MODELS = ("pairnet", "ngnn", "hypergraph")
NEW_OUTFITS = [["shirt-0", "jeans-1", "boots-2"], ["shirt-3", "jeans-3"], ["jeans-5", "boots-0"]]


def fill_graph(client, examples):
    """Returns the ids of what was edited, by the kind of edit."""
    Path("photos").mkdir()
    for name in ("coat-over-dress.jpg", "t-shirt-and-jeans.jpg", "black-coat.jpg"):
        shutil.copy(examples / name, "photos")
    Path("products.csv").write_text(
        "id,title,category,color,price,image,material\n"
        "COAT-1,Wool coat,Coats,Black,189.00,photos/black-coat.jpg,wool\n"
        "KNIT-1,Merino jumper,Knitwear,Grey,69.00,,wool\n"
        "PANTS-1,Slim jeans,Jeans,Mid blue,59.00,,denim\n"
    )
    assert not client.ingest("photos", "products.csv").skipped
    (upload,) = client.upload([("mine.jpg", (examples / "floral-dress.jpg").read_bytes())])

    def garment(photo, category):
        return next(one for one in client.show(f"photos/{photo}.jpg").garments if one.category == category)

    coat, pants = garment("black-coat", "coat"), garment("t-shirt-and-jeans", "pants")
    ids = {
        "garment": pants.id,
        "own term": garment("t-shirt-and-jeans", "top").id,
        "part": coat.parts[0].id,
        "rejected part": coat.parts[1].id,
        "rejected garment": garment("coat-over-dress", "dress").id,
        "product": "KNIT-1",
    }
    write_lines("outfits.jsonl", [{"id": "weekend", "items": ["COAT-1", "KNIT-1", {"garment": pants.id}]}])
    assert not client.ingest("outfits.jsonl").skipped
    unedited = {
        "garment": pants.category,
        "own term": "top",
        "part": coat.parts[0].category,
        "rejected part": coat.parts[1].category,
        "rejected garment": "dress",
        "product": "sweater",
    }
    client.edit(ids["garment"], category="shorts", color="green", add=["striped"], remove=["plain"])
    client.edit(ids["own term"], category="kurta", add=["hand-dyed"], new=True)
    client.edit(ids["part"], category="bow")
    client.edit(ids["rejected part"], reject=True)
    client.edit(ids["rejected garment"], reject=True)
    client.edit(ids["product"], category="cardigan", color="red", add=["striped"])
    note = "MATCH (g:Garment {id: $id}) CREATE (:Note {text: 'too short'})-[:ABOUT {stars: 2}]->(g)"
    client.query(note, id=pants.id, write=True)
    return {"ids": ids, "unedited": unedited, "upload": upload.scene.path}


def train_outfit_models(client):
    chance, kinds = random.Random(0), ("shirt", "jeans", "boots")
    titles = ("river", "pepper", "marble", "castle", "honey", "candle")
    products = [
        {"id": f"{kind}-{number}", "title": f"{title} {kind}", "category": kind}
        for kind in kinds
        for number, title in enumerate(titles)
    ]
    outfits = [[f"{kind}-{chance.randrange(6)}" for kind in kinds] for _ in range(40)]
    outfits = [outfit for outfit in outfits if outfit not in NEW_OUTFITS]
    client.ingest(write_lines("stylist.jsonl", products), write_lines("looks.jsonl", outfits))
    for model in OUTFIT_MODELS:
        client.train_compat(f"{model}.safetensors", model=model, epochs=1)


def write_training_sets(examples):
    """The smallest that each trainer accepts, in the layouts of COCO, DeepFashion and CCP."""
    image = {"file_name": str(examples / "black-coat.jpg"), "width": 600, "height": 900}
    outline = [[100, 110, 500, 110, 450, 830, 150, 830]]
    raincoat = 87
    for name, category, copies in (("haori", "haori", 2), ("raincoats", "coat", 10)):
        coco = {
            "images": [{"id": number, **image} for number in range(copies)],
            "categories": [{"id": 1, "name": category}],
            "annotations": [
                {"image_id": number, "category_id": 1, "segmentation": outline, "attribute_ids": [raincoat]}
                for number in range(copies)
            ],
        }
        Path(f"{name}.json").write_text(json.dumps(coco))

    for folder in ("deepfashion/Anno", "deepfashion/Eval", "ccp/photos", "ccp/annotations/pixel-level"):
        Path(folder).mkdir(parents=True)
    points = "0 250 70 0 350 70 0 212 82 0 388 82 0 218 332 0 382 332 0 108 805 0 492 805"
    for name, row in (("landmarks", f"3 1 {points}"), ("bbox", "105 65 495 830")):
        Path(f"deepfashion/Anno/list_{name}.txt").write_text("".join(f"{one}.jpg {row}\n" for one in "abc"))
    Path("deepfashion/Eval/list_eval_partition.txt").write_text("a.jpg train\nb.jpg train\nc.jpg test\n")
    label_map = np.zeros((900, 600), np.uint8)
    label_map[65:830, 150:450] = 1
    for name in "abc":
        shutil.copy(examples / "floral-dress.jpg", f"deepfashion/{name}.jpg")
        shutil.copy(examples / "floral-dress.jpg", f"ccp/photos/{name}.jpg")
        savemat(f"ccp/annotations/pixel-level/{name}.mat", {"groundtruth": label_map})
    savemat("ccp/label_list.mat", {"label_list": np.array([["null", "dress"]], object)})
    Path("ccp/train.txt").write_text("a\nb\nc\n")
    Path("ccp/tags.csv").write_text("image,tags\na.jpg,dress\n")


def train_vision_models(client):
    from builders import write_labelled_photos

    client.train_relations(write_labelled_photos(Path("labelled"), range(40)), "relations.safetensors")
    client.train_attributes(["raincoats.json"], "attributes.safetensors")
    client.train_detector(["haori.json"], "detector.safetensors", steps=1, batch_size=1)
    client.train_landmarks("deepfashion", "landmarks.safetensors", epochs=1)
    client.train_coparse("ccp", "coparsing.safetensors", features="hog")


def model_outputs(client):
    """What each trained model answers. Both releases run this."""
    stylist, outputs = client.in_collection("stylist"), {}
    for model in OUTFIT_MODELS:
        outputs[model] = [one.score for one in stylist.compat(NEW_OUTFITS, model=f"{model}.safetensors")]
    errors = client.eval_landmarks("deepfashion", weights="landmarks.safetensors")
    outputs["landmarks"] = [errors[0].error]
    labels = Path(tempfile.mkdtemp(dir="."))
    client.coparse("ccp/photos", "ccp/tags.csv", labels, features="hog", weights="coparsing.safetensors")
    outputs["coparsing"] = [np.mean(np.array(Image.open(labels / "a.png")) > 0)]
    own = {"detector": "detector.safetensors", "attributes": "attributes.safetensors"}
    with fgkg.connect(f"own-{labels.name}", "cpu", runtime="eager", **own) as user:
        user.ingest("photos/black-coat.jpg")
        coat = max(user.show("photos/black-coat.jpg").garments, key=lambda garment: garment.score)
        user.delete_collection()
    outputs["detector"] = [coat.score, *(side / 900 for side in coat.box)]
    outputs["attributes"] = [one.score for one in coat.attributes if one.name == "raincoat"]
    return outputs


def write_lines(name, values):
    Path(name).write_text("\n".join(map(json.dumps, values)))
    return name


def main(release):
    assert Path(fgkg.__file__).is_relative_to(release)
    examples = release / "examples" / "photos"
    # PyTorch, so that the release's networks need not be compiled.
    with fgkg.connect(device="cpu", runtime="eager") as client:
        expected = fill_graph(client, examples)
        train_outfit_models(client.in_collection("stylist"))
        write_training_sets(examples)
        train_vision_models(client)
        expected["outputs"] = model_outputs(client)
        expected |= {"nodes": client.database.read(NODES), "edges": client.database.read(EDGES)}
        client.db_stop()
        client.db_backup("backup.zip")
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""`fgkg train compat` and `fgkg eval compat`, on a shop whose stylists keep to one theme per outfit."""

import json
import random

import numpy as np
import pytest
import torch

from fgkg.datasets.outfit_questions import read_questions
from fgkg.domain.errors import InputError
from fgkg.outfits.models.network import Whitening
from fgkg.outfits.reads import Facts
from fgkg.outfits.training.data import with_look_alikes

pytestmark = pytest.mark.models

KINDS = ["shirt", "jeans", "boots"]
# No word is in two kinds, so the cosine of titles cannot tell a theme.
THEMES = [
    ("river", "copper", "violin"),
    ("pepper", "window", "tiger"),
    ("marble", "rocket", "lemon"),
    ("castle", "pencil", "thunder"),
    ("honey", "engine", "island"),
    ("candle", "soccer", "mirror"),
]


def write_lines(path, values):
    path.write_text("\n".join(map(json.dumps, values)))
    return path


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("shop"), random.Random(0)
    products = [
        {"id": f"{word}{number}", "title": f"{word} {kind} {number}", "category": kind, "season": number % 2}
        for theme in THEMES
        for word, kind in zip(theme, KINDS, strict=True)
        for number in range(5)
    ]
    outfits = [[f"{word}{chance.randrange(5)}" for word in theme] for theme in THEMES * 20]
    client = new_client()
    client.ingest(
        write_lines(folder / "products.jsonl", products),
        write_lines(folder / "train.jsonl", outfits[:90]),
        write_lines(folder / "test.jsonl", outfits[90:]),
    )
    return client


@pytest.mark.parametrize(("model", "epochs"), [("pairnet", 3), ("ngnn", 12), ("hypergraph", 15)])
def test_each_model_learns_a_shops_taste(shop, run, tmp_path, model, epochs):
    out, where = tmp_path / "shop.safetensors", ["--collection", shop.collection]
    validation = run.rows("train", "compat", "--model", model, "--epochs", epochs, "--out", out, *where)
    assert {row["metric"] for row in validation} == {"fitb", "auc"}
    rows = run.rows("eval", "compat", "--model", out, *where)
    auc = {row["model"]: row["value"] for row in rows if row["metric"] == "auc"}
    assert auc.keys() == {str(out), "cosine", "popularity", "co-occurrence"}
    assert auc[str(out)] > 0.85 > auc["cosine"]
    real, mixed = shop.compat([["river0", "copper1", "violin2"], ["river0", "rocket1", "island2"]], model=out)
    assert real.score > mixed.score


def test_a_few_looks_improve_the_shipped_model(shop, tmp_path):
    shop.train_compat(out := tmp_path / "tuned.safetensors", start="pairnet", epochs=4)
    auc = {one.model: one.value for one in shop.eval_compat(models=[out, "pairnet"]) if one.metric == "auc"}
    assert auc[str(out)] > auc["pairnet"] + 0.1


def test_a_seed_fixes_the_weights(shop, tmp_path):
    def weights(seed):
        shop.train_compat(
            tmp_path / "m", model="ngnn", modality="text", epochs=1, seed=seed, match=["x_season"]
        )
        return (tmp_path / "m").read_bytes()

    assert weights(1) == weights(1) != weights(2)


def test_the_garments_of_one_photo_are_never_trained_on_together():
    items = [Facts(str(n), "", ("top", "pants")[n % 2], None, f"photo {n // 2}") for n in range(40)]
    outfits, random = [[n, n + 1] for n in range(0, 40, 2)], np.random.default_rng(0)
    products = [item._replace(image_id=None) for item in items]
    images = random.normal(size=(40, 8)).astype(np.float32)
    assert with_look_alikes(outfits, products, images, random) == outfits
    for outfit, real in zip(with_look_alikes(outfits, items, images, random)[::2], outfits, strict=True):
        assert [row % 2 for row in outfit] == [0, 1] and not set(outfit) & set(real)


def test_items_do_not_look_alike_just_for_sharing_a_backdrop():
    torch.manual_seed(0)
    source, category = torch.arange(600) // 500, torch.ones(600, dtype=torch.long)
    vectors = torch.randn(600, 64) + 2 * source[:, None]

    def likeness(told):
        (whitening := Whitening(2, 64, 32)).fit(vectors, category, told)
        snapshots = whitening(vectors, category)[500:]
        return (snapshots[:50] * snapshots[50:]).sum(1).mean()

    assert likeness(source) < 0.05 and likeness(0 * source) > 0.3


def test_training_says_what_it_lacks(shop, client, tmp_path):
    with pytest.raises(InputError, match="needs 20 outfits"):
        client.train_compat(tmp_path / "m")
    with pytest.raises(InputError, match="no item has the property 'season'"):
        shop.train_compat(tmp_path / "m", match=["season"])
    with pytest.raises(InputError, match="photo"):
        shop.train_compat(tmp_path / "m", modality="visual")
    with pytest.raises(InputError, match="no test outfits"):
        client.eval_compat()
    with pytest.raises(InputError, match="the kinds of tag are color, attribute, part; got 'colors'"):
        client.eval_compat(without=["colors"])
    assert not (tmp_path / "m").exists()


def test_eval_reads_every_kind_of_question_file(shop, run, tmp_path):
    rest, choices = ["river0", "copper0"], ["violin0", "tiger0", "lemon0"]
    blank = {"outfit": rest, "choices": choices[::-1], "answer": "violin0"}
    labelled = [{"outfit": [*rest, choice], "compatible": choice == "violin0"} for choice in choices]
    (tmp_path / "official.json").write_text(
        json.dumps([{"question": rest, "answers": choices}, {"question": ["absent"], "answers": choices}])
    )
    (tmp_path / "official.txt").write_text("1 river0 copper0 violin0\n0 river0 copper0 tiger0\n")
    files = [write_lines(tmp_path / "fitb.jsonl", [blank]), write_lines(tmp_path / "compat.jsonl", labelled)]
    files += [tmp_path / "official.json", tmp_path / "official.txt"]
    result = run("eval", "compat", *files, "--collection", shop.collection, "--format", "json")
    rows = [row for row in json.loads(result.stdout) if row["model"] == "pairnet"]
    assert [(row["metric"], row["count"]) for row in rows] == [
        ("fitb", 1),
        ("auc", 3),
        ("fitb", 1),
        ("auc", 2),
    ]
    scores = [scored.score for scored in shop.compat([[*rest, choice] for choice in choices])]
    assert rows[0]["value"] == rows[2]["value"] == (scores[0] == max(scores))
    assert "left out 1 of 2" in result.stderr


def test_the_official_polyvore_files_are_read(shared):
    blanks = read_questions(shared / "polyvore/official/fill_in_blank_test.json").blanks
    labelled = read_questions(shared / "polyvore/official/fashion_compatibility_prediction.txt").labelled
    assert len(blanks) > 1000
    assert all(choices[0].split("_")[0] == rest[0].split("_")[0] for rest, choices in blanks)
    assert {real for _, real in labelled} == {True, False}


def test_a_bad_question_is_named(tmp_path):
    file = write_lines(tmp_path / "q.jsonl", [{"outfit": ["a"], "choices": ["b", "c"], "answer": "d"}])
    with pytest.raises(InputError, match=r"q\.jsonl:1: the answer 'd'"):
        read_questions(file)

import json

import numpy as np
import pytest

from fgkg.domain.errors import ModelError
from fgkg.search.evaluate import BASELINE, ranking_figure
from fgkg.search.evaluation_queries import read_protocol
from fgkg.search.relation_mixtures import RelationMixtures, layout_of, shipped_mixtures
from fgkg.weights import shipped

JACKET, SLEEVE, FAR_SLEEVE = (100, 100, 300, 350), (100, 110, 160, 330), (500, 110, 560, 330)


def test_the_shipped_mixtures_know_where_a_sleeve_lies():
    def probability(owner, box):
        return shipped_mixtures().probability(owner, "has_part", "sleeve", layout_of(JACKET, box))

    assert probability("jacket", SLEEVE) > 0.8 > 0.05 > probability("jacket", FAR_SLEEVE)
    assert probability("kimono", SLEEVE) > 0.6 > 0.05 > probability("kimono", FAR_SLEEVE)
    with pytest.raises(ModelError, match="does not hold relation mixtures"):
        RelationMixtures.load(shipped("encoder"))


@pytest.mark.slow
def test_training_reproduces_the_shipped_mixtures(run, shared, tmp_path):
    out = tmp_path / "relations.safetensors"
    fits = run.rows("train", "relations", shared / "fashionpedia" / "train.json", "--out", out)
    assert {fit["relation"]: fit["auc"] > 0.9 for fit in fits} == {
        "above": True,
        "has_part": True,
        "over": True,
    }
    assert RelationMixtures.load(out).mixtures.keys() == shipped_mixtures().mixtures.keys()
    assert "too few examples" in run("train", "relations", "--out", out, exit_code=1).stderr


def test_ties_count_as_chance():
    relevant = [np.arange(20) == 3]
    tied = ranking_figure("task", "method", [np.zeros(20)], relevant)
    assert (tied.median_rank, tied.recall_at_1, tied.recall_at_10) == (10.5, 0.05, 0.5)
    second = ranking_figure("task", "method", [np.array([0.9, 0, 0, 0.8, *[0] * 16])], relevant)
    assert (second.median_rank, second.recall_at_1, second.recall_at_5) == (2, 0, 1)
    assert second.mean_average_precision == 0.5


@pytest.mark.models
def test_ccp_gives_pairs_of_garments_and_swapped_colours(shared):
    protocol = read_protocol(shared / "ccp", "validation", None)
    assert min(map(len, protocol.sentences["two garments"].values())) >= 4
    assert "a bag and a dress" in protocol.sentences["two garments"]
    assert len(protocol.bindings) > 20
    assert all(one.true != one.swapped for one in protocol.bindings)


@pytest.mark.models
def test_evaluation_searches_graphs_predicted_from_pixels(client, shared, tmp_path):
    labels = json.loads((shared / "fashionpedia" / "train.json").read_text())
    images = labels["images"][:24:8]
    for image in images:
        image["file_name"] = str(shared / "fashionpedia" / "images" / image["file_name"])
    kept = [note for note in labels["annotations"] if note["image_id"] in {image["id"] for image in images}]
    (tmp_path / "three.json").write_text(json.dumps(labels | {"images": images, "annotations": kept}))

    figures = client.eval_search(tmp_path / "three.json", collection=client.collection)
    ours, baseline = (figure for figure in figures if figure.task == "full graphs, with relations")
    assert (ours.queries, ours.median_rank, baseline.method) == (3, 1, BASELINE)
    assert ours.grounding_iou > 2 * baseline.grounding_iou

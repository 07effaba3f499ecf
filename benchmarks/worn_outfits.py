"""Whether outfit scores mean the same for worn clothes and snapshots as for product shots.

    python benchmarks/worn_outfits.py ccp mango24/test.csv home/test.csv --predictions predictions.jsonl

Each photo is read as `ingest` reads it, and each outfit scored as `compat` scores loose items. The baseline
is the mean cosine of an outfit's vectors.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

import click
import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import fgkg
from fgkg.cli.output import print_rows
from fgkg.datasets.ccp import Ccp
from fgkg.datasets.pairs import read_pairs
from fgkg.domain.ontology import slot_of
from fgkg.outfits import loose
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.loose import LooseItem
from fgkg.outfits.model import MODELS, OutfitModel, weights_path
from fgkg.outfits.photos import with_one_person
from fgkg.outfits.scorer import OutfitScorer
from fgkg.readers.tables import read_table
from fgkg.vision.pooling.evaluate import asked_garment
from fgkg.vision.predictions import Predictor

Outfits = Sequence[Sequence[LooseItem]]
Score = Callable[[Outfits], np.ndarray]
HOME_TYPES = (
    {"T-Shirt", "Longsleeve", "Shirt", "Blouse", "Top", "Polo", "Hoodie", "Undershirt"},
    {"Pants", "Shorts", "Skirt"},
    {"Shoes"},
)


def model_scores(model: str, hidden: tuple[str, ...] = ()) -> Score:
    loaded = OutfitModel(weights_path(model), hidden=hidden)

    def score(outfits: Outfits) -> np.ndarray:
        scorer = OutfitScorer(ItemCache(lambda: fgkg.connect().database, "default", loaded))
        return scorer.score([[scorer.add_item(*item) for item in outfit] for outfit in outfits])

    return score


def cosine_scores(outfits: Outfits) -> np.ndarray:
    return np.array([np.mean([a[2] @ b[2] for a, b in combinations(outfit, 2)]) for outfit in outfits])


def street_outfits(ccp: Ccp, split: str, predictor: Predictor) -> tuple[Outfits, Outfits, Outfits]:
    """The worn outfits; each garment replaced by its look-alike; and five random outfits for each."""
    scenes = predictor.files([ccp.photo(name) for name in ccp.names(split)])
    worn = [
        items for scene in scenes if len(items := loose.worn_items(with_one_person(scene, None, True))) > 1
    ]
    by_category, random = defaultdict(list), np.random.default_rng(0)
    for item in (item for outfit in worn for item in outfit):
        by_category[item[1].category].append(item)

    def others(item: LooseItem) -> list[LooseItem]:
        return [one for one in by_category[item[1].category] if one[1].image_id != item[1].image_id] or [item]

    def look_alike(item: LooseItem) -> LooseItem:
        vectors = np.stack([one[2] for one in others(item)])
        return others(item)[np.argmax(normalize(vectors - vectors.mean(0)) @ (item[2] - vectors.mean(0)))]

    drawn = [[(own := others(item))[random.integers(len(own))] for item in outfit] for outfit in worn * 5]
    return worn, [list(map(look_alike, outfit)) for outfit in worn], drawn


def shot_and_worn_pairs(file: Path, predictor: Predictor) -> tuple[Outfits, Outfits]:
    """400 random pairs of a top and a bottom, as product shots and as worn."""
    by_slot, random = defaultdict(list), np.random.default_rng(0)
    for product in (one for one in read_pairs(file) if one.worn):
        shot, scene = predictor.files([product.shot, product.worn])
        for top in shot.garments[:1]:
            if (garment := asked_garment(scene, top.category)) and slot_of(garment.category) == slot_of(
                top.category
            ):
                views = ((top, shot), (garment, scene))
                by_slot[slot_of(top.category)].append(
                    [loose.garment_item(*view, view[1].id, None) for view in views]
                )
    pairs = [
        [by_slot[slot][random.integers(len(by_slot[slot]))] for slot in ("top", "bottom")] for _ in range(400)
    ]
    shots, worn = ([[views[at] for views in pair] for pair in pairs] for at in (0, 1))
    return shots, worn


def home_outfits(file: Path, predictor: Predictor) -> Outfits:
    """300 random outfits from the first 100 tops, bottoms and pairs of shoes."""
    rows, random, kinds = (
        [row.cells for row in read_table(file, ("image", "label")).rows],
        np.random.default_rng(0),
        [],
    )
    for labels in HOME_TYPES:
        paths = [file.parent / row["image"] for row in rows if row["label"] in labels][:100]
        kinds.append([loose.described(scene.id, None, None, scene) for scene in predictor.files(paths)])
    return [[items[random.integers(len(items))] for items in kinds] for _ in range(300)]


def figures(
    score: Score, street: Sequence[Outfits], pairs: Sequence[Outfits], home: Outfits
) -> Iterator[tuple[str, float]]:
    worn, alike, drawn = map(score, street)
    for name, real in (("worn AUC", worn), ("look-alike AUC", alike)):
        yield name, roc_auc_score([1] * len(real) + [0] * len(drawn), [*real, *drawn])
    yield from (("median worn", np.median(worn)), ("median random", np.median(drawn)))
    as_shots, as_worn = map(score, pairs)
    yield from (
        ("agreement", spearmanr(as_shots, as_worn)[0]),
        ("worn less shots", np.mean(as_worn - as_shots)),
    )
    yield "home under 0.5", np.mean(score(home) < 0.5)


@click.command(help=__doc__)
@click.argument("paths", type=click.Path(exists=True, path_type=Path), nargs=3)
@click.option("--model", "models", multiple=True, default=MODELS)
@click.option("--split", default="test", help="Of CCP.")
@click.option(
    "--predictions", type=click.Path(path_type=Path), help="Keep the predictions here, and reuse them."
)
def main(
    paths: tuple[Path, Path, Path], models: tuple[str, ...], split: str, predictions: Path | None
) -> None:
    predictor = Predictor(fgkg.connect().vision, predictions)
    sets = (
        street_outfits(Ccp(paths[0]), split, predictor),
        shot_and_worn_pairs(paths[1], predictor),
        home_outfits(paths[2], predictor),
    )
    scorers = {model: model_scores(model) for model in models} | {"cosine": cosine_scores}
    for hidden in (("color", "shade"), ("attribute",), ("part",)):
        scorers[f"{models[0]} without {hidden[0]}s"] = model_scores(models[0], hidden)
    print_rows(
        {"model": name} | {key: round(float(value), 3) for key, value in figures(score, *sets)}
        for name, score in scorers.items()
    )


if __name__ == "__main__":
    main()

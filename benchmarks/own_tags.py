"""How well a tag is learnt from ten examples, by the code of `fgkg train attributes`.

    python benchmarks/own_tags.py hm/test.csv detail_desc "push-up" "racer back"

An item has a tag if that column of the table holds its words. Ten of those are the examples, and F1 is on
all the other items, over 20 draws. The baseline tags what is as near to the examples' mean as their second
furthest is.
"""

from pathlib import Path

import click
import numpy as np
from sklearn.metrics import f1_score

import fgkg
from fgkg.cli.output import print_rows
from fgkg.readers.tables import read_table
from fgkg.vision.predictions import Predictor
from fgkg.vision.tagger.model import with_photo
from fgkg.vision.tagger.own_tags import family_of, learn_tag
from fgkg.vision.tagger.tags import photo_context

EXAMPLES, DRAWS = 10, 20


def measure(
    tag: str, has: np.ndarray, vectors: np.ndarray, categories: np.ndarray, words: np.ndarray
) -> np.ndarray:
    random, scores = np.random.default_rng(0), []
    for _ in range(DRAWS):
        chosen = random.choice(np.flatnonzero(has), EXAMPLES, replace=False)
        rest, family = ~np.isin(np.arange(len(has)), chosen), family_of(categories[chosen].tolist())
        asked = np.isin(categories, family)
        head = learn_tag(tag, family, vectors[chosen], vectors[:0], vectors[rest & asked], words).head
        learnt = asked & (vectors @ head.weight[0] + head.bias[-1, 0] > 0)
        centred = vectors - vectors.mean(0)
        cosines = centred @ centred[chosen].mean(0) / np.linalg.norm(centred, axis=1)
        simple = cosines >= np.sort(cosines[chosen])[1]
        scores.append([f1_score(has[rest], guess[rest]) for guess in (learnt, simple)])
    return np.mean(scores, axis=0)


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.argument("column")
@click.argument("tags", nargs=-1, required=True)
@click.option(
    "--predictions", type=click.Path(path_type=Path), help="Keep the predictions here, and reuse them."
)
def main(table: Path, column: str, tags: tuple[str, ...], predictions: Path | None) -> None:
    client, rows = fgkg.connect(), [row.cells for row in read_table(table, ("image", column)).rows]
    scenes = Predictor(client.vision, predictions).files([table.parent / row["image"] for row in rows])
    found = [
        (row.get(column, "").lower(), one.garments[0], one)
        for row, one in zip(rows, scenes, strict=True)
        if one.garments
    ]
    vectors = np.stack([with_photo(one.embedding, photo_context(one, scene)) for _, one, scene in found])
    categories, results = np.array([garment.category for _, garment, _ in found]), []
    for tag in tags:
        has = np.array([tag.lower() in text for text, _, _ in found])
        own, baseline = measure(
            tag, has, vectors, categories, client.text_encoder.embed([f"a photo of {tag}."])[0]
        )
        results.append({"tag": tag, "items": int(has.sum()), "F1": own, "baseline": baseline})
    means = {name: np.mean([row[name] for row in results]) for name in ("F1", "baseline")}
    print_rows([*results, {"tag": "mean", **means}])


if __name__ == "__main__":
    main()

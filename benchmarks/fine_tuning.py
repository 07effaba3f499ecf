"""What 200 of a shop's own looks add to a trained outfit model, on one year of MANGO's.

    python benchmarks/fine_tuning.py --collection mango --year 2023

The shipped model has seen every year, so one is first trained without the outfits that hold an item of this
year. All rows are measured on that year's other outfits, with the 200 as the collection's `train` outfits.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import fgkg
from fgkg.cli.output import print_rows
from fgkg.domain.arguments import no_report
from fgkg.outfits.models.registry import save_network
from fgkg.outfits.recipe import CompatRecipe
from fgkg.outfits.training.data import read_outfit_data
from fgkg.outfits.training.train import ValidationSet, fit_compat

OF_YEAR = "MATCH (p:Product {collection: $collection}) WHERE toString(p.x_year) = $year RETURN p.id AS id"


@click.command(help=__doc__)
@click.option("--collection", default="mango", show_default=True)
@click.option("--year", required=True)
@click.option("--looks", default=200, show_default=True)
def main(collection: str, year: str, looks: int) -> None:
    recipe = CompatRecipe(match=("shop_category", "x_year"))
    with fgkg.connect(collection) as client:
        data = read_outfit_data(client.database, [collection], recipe)
        ids = {row["id"] for row in client.query(OF_YEAR, year=year)}
    of_year = np.array([item.label in ids for item in data.items])
    outfits = data.fitting + data.validation[collection]
    others = [outfit for outfit in outfits if not of_year[outfit].any()]
    own = [outfit for outfit in outfits if of_year[outfit].mean() > 0.5]

    def trained(outfits: list[list[int]], start: str | None = None):
        held = len(outfits) // 10
        part = replace(data, fitting=outfits[held:], validation={collection: outfits[:held]})
        return fit_compat(part, recipe.model_copy(update={"start": start}), "cpu", no_report)[0]

    networks = {"other years": trained(others), f"{looks} looks alone": trained(own[:looks])}
    with tempfile.TemporaryDirectory() as folder:
        save_network(networks["other years"], start := Path(folder, "start.safetensors"))
        networks[f"other years, then {looks} looks"] = trained(own[:looks], str(start))
    test, rows = replace(data, fitting=own[:looks], validation={year: own[looks:]}), []
    for name, network in networks.items():
        questions = ValidationSet(
            test, network.whitened(network.features(data.images, data.items)), recipe, no_report
        )
        found = questions.figures(questions.scorer(network))
        rows.append({"trained on": name} | {f"{one.questions} ({one.count})": one.value for one in found})
    print_rows(rows)


if __name__ == "__main__":
    main()

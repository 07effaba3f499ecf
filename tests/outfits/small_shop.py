"""A shop of seven kinds of product in four colours, without photos."""

import csv
import json

MODELS = ["pairnet", "ngnn", "hypergraph"]
COLORS = ["black", "white", "red", "green"]
KINDS = ["shirt", "jeans", "dress", "boots", "bag", "coat", "earrings"]
LOOK = ["black-shirt", "black-jeans", "red-boots"]


def write_json(folder, value, name="outfit.json"):
    lines = value if name.endswith("l") else [value]
    (folder / name).write_text("\n".join(map(json.dumps, lines)))
    return folder / name


def load_shop(client, folder, price=10):
    """Dearer from colour to colour, and green is sold out."""
    with (folder / "products.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["id", "title", "category", "price", "in_stock"]]
            + [
                [f"{color}-{kind}", f"{color} {kind}", kind, price * number, color != "green"]
                for number, color in enumerate(COLORS, 1)
                for kind in KINDS
            ]
        )
    assert not client.ingest(folder / "products.csv").skipped
    return client


def score(client, outfit, **keywords):
    return client.compat(outfit, **keywords)[0].score

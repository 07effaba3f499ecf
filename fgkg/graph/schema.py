"""The labels, edge types and properties that fgkg writes on items. Anything else is the user's own."""

from fgkg.domain.catalogue import Product

LABELS = {
    "Image": ["Image", "FgkgImage"],
    "Garment": ["Garment", "FgkgGarment"],
    "Product": ["Product", "FgkgProduct"],
    "Part": ["Part"],
    "Landmark": ["Landmark"],
    "Outfit": ["Outfit"],
}
"""By the first word of a uid. The indexes are on the second label, which the database's owner never uses."""

EDGE_TYPES = (
    *("SHOWS", "HAS_PART", "HAS_LANDMARK", "SEEN_IN", "CONTAINS", "PICTURED_IN", "APPEARS_AS", "LISTS"),
    *("IS_A", "HAS_COLOR", "HAS_ATTRIBUTE", "ABOVE", "OVER"),
)

STATED = {
    "category": "stated_category",
    "color_names": "stated_colors",
    "shade": "stated_shade",
    "attributes": "stated_attributes",
    "audience": "stated_audience",
}
"""The fields of `Product` that are stored under another name, since edits and photos may overrule them."""

_KEYS = ["uid", "collection", "id", "source", "model"]
_REGION = [*_KEYS, "category", "score", "box", "mask", "uncorrected"]
_INDEXED = ["embedding", "search_terms", "first_seen"]
PROPERTIES = {
    "Image": [
        *(*_KEYS, *_INDEXED, "path", "paths", "width", "height", "picture_hash", "taken"),
        *("doubts", "annotation", "embedding_model", "landmark_model"),
    ],
    "Garment": [
        *(*_REGION, "embedding", "search_terms", "title", "audience"),
        *("category_probabilities", "attribute_probabilities", "color_probabilities"),
    ],
    "Product": [*_KEYS, *_INDEXED, *Product.model_fields, *STATED.values()],
    "Part": [*_REGION, "garment_category"],
    "Landmark": [*_KEYS, "name", "x", "y", "score"],
    "Outfit": [*_KEYS, "split"],
}
"""A product also has its shop's other columns, which start with `x_`."""

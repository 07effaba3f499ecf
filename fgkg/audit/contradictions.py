"""Whether a product's photo contradicts its category or colour, by Bayes' rule on the tagger's answers."""

from fgkg.audit.findings import Listing, Suspect
from fgkg.domain.ontology import COLORS, GARMENTS
from fgkg.domain.synonyms import category_in
from fgkg.vision.detector.detections import Floats
from fgkg.vision.tagger.model import Tagger

CATEGORY_DOUBT = 0.0009
COLOR_DOUBT = 0.004
"""A label less likely than this, given the photo, is flagged. Chosen on 400 of H&M's training products."""
CLOSE_CALL = 0.02
"""How often a shop chooses the other name, where two are listed as close."""
WORDS_WEIGHT = 20.0
"""How much likelier a category is if the title or the description names it."""
_MIN_MEASURED_SHARE = 0.15
_CLOSE_CATEGORIES = (
    "top shirt", "top sweater", "sweater cardigan", "jacket coat", "jacket cardigan", "jacket shirt",
    "vest top", "vest jacket", "vest sweater", "pants tights", "pants shorts", "tights sock",
    "dress jumpsuit", "cape scarf", "underwear swimwear", "underwear top", "underwear shorts",
    "swimwear shorts", "hat headband", "headband jewellery", "sock leg warmer",
)  # fmt: skip
_CLOSE = {
    a: [b for b in GARMENTS if f"{a} {b}" in _CLOSE_CATEGORIES or f"{b} {a}" in _CLOSE_CATEGORIES]
    for a in GARMENTS
}


def wrong_category(position: int, listing: Listing, vector: Floats, tagger: Tagger) -> Suspect | None:
    seen = tagger.heads_for("worn" if listing.is_worn else "shot")["category"].probabilities(vector)
    if (stated := listing.category) is None or stated not in seen or seen[stated] > 0.5:
        return None
    best = max(seen, key=seen.__getitem__)
    likelihood = seen[stated] + CLOSE_CALL * sum(seen[name] for name in _CLOSE.get(stated, ()))
    named = {category_in(text.partition(".")[0]) for text in listing.words if text}
    likelihood *= WORDS_WEIGHT if stated in named else 1 / WORDS_WEIGHT if best in named else 1
    score = CATEGORY_DOUBT / (CATEGORY_DOUBT + likelihood)
    return Suspect("category", score, position, stated, best) if score > 0.5 and best != stated else None


def wrong_color(position: int, listing: Listing, vector: Floats, tagger: Tagger) -> Suspect | None:
    """Of several colours any may be right, and so may one that is only a part of a print."""
    if not (stated := [name for name in listing.colors if name in COLORS]):
        return None
    if any(listing.measured_colors.get(name, 0) >= _MIN_MEASURED_SHARE for name in stated):
        return None
    seen = tagger.heads_for("worn" if listing.is_worn else "shot")["color"].probabilities(vector)
    score = COLOR_DOUBT / (COLOR_DOUBT + sum(seen[name] for name in stated))
    return (
        Suspect("color", score, position, stated[0], max(seen, key=seen.__getitem__)) if score > 0.5 else None
    )

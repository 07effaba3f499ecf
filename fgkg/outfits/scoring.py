"""Scores outfits as users give them."""

from collections.abc import Sequence

from fgkg.domain.catalogue import Outfit
from fgkg.domain.errors import InputError
from fgkg.outfits.explanation import explain
from fgkg.outfits.results import OutfitScore
from fgkg.outfits.scorer import OutfitScorer


def outfit_names(outfits: Sequence[Outfit]) -> list[str]:
    return [outfit.id or str(number) for number, outfit in enumerate(outfits, 1)]


def score_outfits(rack: OutfitScorer, outfits: Sequence[Outfit], explained: bool) -> list[OutfitScore]:
    resolved = rack.resolve(outfits)
    for outfit, members in zip(outfits, resolved, strict=True):
        if len(members) < 2:
            found = "found no dressed person in the photo" if outfit.items[0].image else "this one has one"
            raise InputError(f"{outfit.place}: an outfit needs two items or more, and {found}")
    scores, clashes = rack.score(resolved)
    return [
        OutfitScore(
            outfit=name,
            score=score,
            reason=rack.clash_reason(members) if clash else None,
            explanation=explain(rack, name, members, score) if explained else None,
        )
        for name, members, score, clash in zip(
            outfit_names(outfits), resolved, scores.tolist(), clashes.tolist(), strict=True
        )
    ]

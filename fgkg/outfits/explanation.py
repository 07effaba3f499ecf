"""Why an outfit got its score, from the model that gave it."""

from fgkg.domain.filters import Filters
from fgkg.outfits.arrays import flattened
from fgkg.outfits.candidates import Candidates
from fgkg.outfits.completion import Completer
from fgkg.outfits.ratings import read_ratings
from fgkg.outfits.reasons import reasons_for
from fgkg.outfits.results import Explanation, Member, ModelEdge, ModelNode, Suggestion
from fgkg.outfits.rules import clash
from fgkg.outfits.scorer import Members, OutfitScorer


def explain(scorer: OutfitScorer, name: str, members: Members, score: float) -> Explanation:
    """If the outfit is stored, it does not vouch for its parts and swaps either."""
    with scorer.leaving_out(members):
        return _explanation(scorer, name, members, score)


def _explanation(scorer: OutfitScorer, name: str, members: Members, score: float) -> Explanation:
    """The weakest item is the one that the outfit is best without; of two, the one best swapped."""
    graph, nodes = scorer.graph(*flattened([members]))
    output = scorer.model.output(graph, nodes)
    attention = (output.attention / output.attention.sum()).tolist()
    without: list[float | None] = [None, None]
    if len(members) > 2:
        rests = [_without(members, place) for place in range(len(members))]
        without = scorer.score(rests).tolist()
        weakest = max(range(len(members)), key=lambda n: (not scorer.clash_reason(rests[n]), without[n]))
        swap = _best_swap(scorer, name, members, weakest)
    else:
        swaps = [_best_swap(scorer, name, members, place) for place in (0, 1)]
        gains = [(swap.score if swap else 0, -share) for swap, share in zip(swaps, attention, strict=True)]
        weakest = gains.index(max(gains))
        swap = swaps[weakest]
    roles = ["key" if key else "mediator" if output.keys.any() else "item" for key in output.keys]
    items = scorer.items(members)
    facts = zip(roles, attention, without, strict=True)
    used = output.edge_weight >= 0
    edges = zip(
        *graph.batch(nodes).edge_index[:, used].tolist(), output.edge_weight[used].tolist(), strict=True
    )
    return Explanation(
        model=scorer.model.settings.model,
        items=[Member(**dict(items[member])) for member in members],
        nodes=[ModelNode(role=role, attention=share, score_without=rest) for role, share, rest in facts],
        edges=[ModelEdge(source=source, target=target, weight=weight) for source, target, weight in edges],
        reasons=reasons_for(scorer, members),
        weakest=weakest,
        clashing=clash([scorer.facts(member) for member in members]),
        swap=swap if swap and swap.score > score else None,
    )


def _without(members: Members, place: int) -> list[int]:
    return [*members[:place], *members[place + 1 :]]


def _best_swap(scorer: OutfitScorer, name: str, members: Members, place: int) -> Suggestion | None:
    """The best item for this place: of the same category, unless that cannot be worn with the rest."""
    rest, category = _without(members, place), scorer.facts(members[place]).category
    clashes = scorer.clash_reason(members) != scorer.clash_reason(rest)
    ratings = read_ratings(scorer.cache.database(), scorer.cache.collection, scorer.cache.collection)
    filters = Filters.of(None if clashes else category, in_stock=True)
    completer = Completer(Candidates(scorer, filters, None, ratings))
    return next(iter(completer.suggestions([name], [rest], 1, [members[place]])), None)

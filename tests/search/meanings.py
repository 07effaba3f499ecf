"""Compares how a sentence was understood with what it means.

A line of sentences/*.txt is `sentence | meaning`. A meaning is a list of facts, in groups joined by `;`:

    dress: red/blue -floral pocket sleeve.puff    a garment (`*` is any), with colours, attributes and parts
    -belt    jacket over dress    <30    >10    women    an absent garment, a relation, prices, an audience
    ~boho    ~-wool    a word to look for in products' text, and one to avoid

`?fact` may be left out, and of `one=other` either will do. A sentence is understood if no other fact
is missing and none was added.

    python tests/search/meanings.py held_out
"""

import sys
from pathlib import Path

from fgkg.domain.synonyms import words_of
from fgkg.search.sentences import understand


def read_set(name):
    lines = (Path(__file__).parent / "sentences" / f"{name}.txt").read_text("utf-8").splitlines()
    return [tuple(line.split(" | ")) for line in lines if not line.startswith("#")]


def meant_facts(meaning):
    """Yields each fact as its alternatives, and whether it is needed."""
    for group in meaning.split("; "):
        head, _, qualities = group.partition(": ")
        garment = head.removeprefix("?")
        if " over " in head or " above " in head:
            yield from (({name}, True) for name in head.split()[::2])
        yield set(garment.split("=")), head == garment
        for quality in qualities.split():
            options = quality.removeprefix("?").split("=")
            facts = {one if one.startswith("~") else f"{garment}.{one}" for one in options}
            yield facts, head == garment and not quality.startswith("?")


def understood_facts(query):
    def short(name):
        return name.split(" (")[0].replace(" ", "_")

    graph = query.graph
    names = {one.id: "-" * one.absent + ("/".join(sorted(one.category)) or "*") for one in graph.objects}
    facts = set()
    for subject, predicate, target in graph.relations:
        if predicate == "has_part":
            names[target] = f"{names[subject]}.{names[target]}"
        else:
            facts.add(f"{names[subject]} {predicate} {names[target]}")
    for one in graph.objects:
        qualities = [
            "/".join(sorted(one.color)),
            "&".join(sorted(one.all_colors)),
            *map(short, one.attributes),
        ]
        qualities += [f"-{short(name)}" for name in (*one.not_colors, *one.not_attributes)]
        facts |= {names[one.id], *(f"{names[one.id]}.{quality}" for quality in qualities if quality)}
    facts |= {f"~{word}" for word in words_of(" ".join(query.other_words))}
    facts |= {f"~-{word}" for word in words_of(" ".join(query.not_words))}
    facts |= {f"{sign}{price:g}" for sign, price in (("<", query.max_price), (">", query.min_price)) if price}
    return facts | {query.audience} - {None}


def mistakes(sentence, meaning):
    query = understand(sentence)
    facts, meant = understood_facts(query), list(meant_facts(meaning))
    finer = {f"~{word}" for word in words_of(" ".join(query.finer_words))}
    missing = [min(options) for options, needed in meant if needed and options.isdisjoint(facts | finer)]
    added = facts.difference(*(options for options, _ in meant))
    return [f"lacks {fact}" for fact in missing] + [f"adds {fact}" for fact in sorted(added)]


if __name__ == "__main__":
    results = [not mistakes(*line) for line in read_set(sys.argv[1])]
    print(f"{sum(results)} of {len(results)} understood")

"""A scene graph as a question: the objects wanted, and how they relate."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import PAIRED, PARTS
from fgkg.domain.synonyms import (
    attributes_named,
    phrase_key,
    resolve_attribute,
    resolve_categories,
    resolve_color,
)
from fgkg.readers.text import first_complaint, read_json

MAX_OBJECTS = 64
Predicate = Literal["has_part", "over", "above"]
QueryRelation = tuple[str, Predicate, str]
_PREDICATES = {"haspart": "has_part", "has": "has_part", "with": "has_part", "over": "over", "above": "above"}
_REVERSED = {"belongsto": "has_part", "partof": "has_part", "under": "over", "below": "above"}


def _as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


def _as_relation(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 3:
        return value
    subject, predicate, target = map(str, value)
    if reverse := _REVERSED.get(phrase_key(predicate)):
        return target, reverse, subject
    return subject, _PREDICATES.get(phrase_key(predicate), predicate), target


Names = Annotated[list[str], BeforeValidator(_as_list), Field(max_length=64)]


class QueryObject(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str = ""
    """The name by which relations refer to it; `o1`, `o2`, ... unless given."""
    category: Names = []
    """Any of these. An empty list stands for any garment."""
    color: Names = []
    """Its main colour is any of these."""
    all_colors: Names = []
    """It shows each of these, as a black and white dress does."""
    attributes: Names = []
    not_colors: Names = []
    not_attributes: Names = []
    absent: bool = False
    """The photo must not show it."""

    @property
    def is_part(self) -> bool:
        return bool(self.category) and all(name in PARTS for name in self.category)

    def describe(self) -> str:
        words = [
            " or ".join(self.color),
            " and ".join(self.all_colors),
            *(name.split(" (")[0] for name in self.attributes),
            *(f"non-{name.split(' (')[0]}" for name in (*self.not_colors, *self.not_attributes)),
            " or ".join(self.category) or "garment",
        ]
        return " ".join(word for word in words if word)

    def in_ontology(self, own_terms: Sequence[str]) -> QueryObject:
        categories = resolve_categories(self.category, own_terms)
        only = categories[0] if len(categories) == 1 else None
        # "jeans" as a category means pants with that attribute.
        renamed = only is not None and phrase_key(self.category[0]) != phrase_key(only)
        implied = attributes_named(self.category[0], only) if renamed else []
        attributes = [
            *(resolve_attribute(label, only, own_terms) for label in self.attributes),
            *implied[:1],
        ]
        names = {
            "category": categories,
            "color": map(resolve_color, self.color),
            "all_colors": map(resolve_color, self.all_colors),
            "not_colors": map(resolve_color, self.not_colors),
            "attributes": attributes,
            "not_attributes": (resolve_attribute(label, only, own_terms) for label in self.not_attributes),
        }
        return self.model_copy(update={field: list(dict.fromkeys(values)) for field, values in names.items()})


class QueryGraph(BaseModel):
    model_config = ConfigDict(extra="forbid")

    objects: list[QueryObject] = Field(max_length=MAX_OBJECTS)
    relations: list[Annotated[QueryRelation, BeforeValidator(_as_relation)]] = Field(
        [], max_length=4 * MAX_OBJECTS
    )
    complete: bool = False
    """The graph lists all that is worn, so anything else in a photo counts against it."""

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        by_id: dict[str, QueryObject] = {}
        for number, wanted in enumerate(self.objects, 1):
            wanted.id = wanted.id or f"o{number}"
            if by_id.setdefault(wanted.id, wanted) is not wanted:
                raise ValueError(f"two objects have the id {wanted.id!r}")
        for subject, predicate, target in self.relations:
            if unknown := [name for name in (subject, target) if name not in by_id]:
                raise ValueError(f"a relation names {unknown[0]!r}; the objects are {', '.join(by_id)}")
            if subject == target:
                raise ValueError(f"{subject!r} cannot be {predicate} itself")
            if by_id[subject].absent and by_id[target].absent:
                raise ValueError(f"{subject!r} and {target!r} are both absent, so they cannot be related")
        self.relations = list(dict.fromkeys(self.relations))
        return self

    def in_ontology(self, own_terms: Sequence[str] = ()) -> QueryGraph:
        """The same graph with synonyms replaced. An unknown word is an error that offers the nearest."""
        objects = {wanted.id: wanted.in_ontology(own_terms) for wanted in self.objects}
        for subject, predicate, target in self.relations:
            if objects[subject].is_part or objects[target].is_part != (predicate == "has_part"):
                kinds = "a garment and its part" if predicate == "has_part" else "two garments"
                first, second = objects[subject].describe(), objects[target].describe()
                raise InputError(f"{predicate} joins {kinds}, not {first} and {second}")
        return self.model_copy(update={"objects": list(objects.values())})

    def describe(self) -> str:
        """As a sentence: "black jacket with pocket over floral dress, no belt"."""
        by_id = {wanted.id: wanted for wanted in self.objects}
        phrases = {name: self._with_parts(wanted, by_id) for name, wanted in by_id.items()}
        said = {target for _, predicate, target in self.relations if predicate == "has_part"}
        clauses = []
        for subject, predicate, target in self.relations:
            if predicate != "has_part":
                clauses.append(f"{phrases[subject]} {predicate} {phrases[target]}")
                said |= {subject, target}
                phrases |= {name: by_id[name].describe() for name in (subject, target)}
        clauses += [phrase for name, phrase in phrases.items() if name not in said]
        return ", ".join(_counted(clauses))

    def _with_parts(self, wanted: QueryObject, by_id: dict[str, QueryObject]) -> str:
        parts = [
            by_id[part] for owner, link, part in self.relations if (owner, link) == (wanted.id, "has_part")
        ]
        phrase = f"no {wanted.describe()}" if wanted.absent else wanted.describe()
        for word, absent in (("with", False), ("without", True)):
            if names := [part.describe() for part in parts if part.absent == absent]:
                phrase += f" {word} {' and '.join(_counted(names))}"
        return phrase


def _counted(phrases: list[str]) -> list[str]:
    """A repeated phrase is said once, in the plural where it ends in a part or in one of a pair."""
    return [
        f"{phrase}s" if phrases.count(phrase) > 1 and phrase.endswith((*PARTS, *PAIRED)) else phrase
        for phrase in dict.fromkeys(phrases)
    ]


def as_query_graph(given: QueryGraph | Mapping[str, Any] | str | os.PathLike[str]) -> QueryGraph:
    """A query graph from the record itself, from decoded JSON, or from a file's path."""
    place, content = (
        ("query graph", given) if isinstance(given, QueryGraph | Mapping) else (given, read_json(Path(given)))
    )
    try:
        return QueryGraph.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{place}: {first_complaint(error)}") from error

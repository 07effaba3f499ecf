"""The queries in cypher/queries/. Each starts with `// what it finds`, then `// param name = default`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from fgkg.domain.errors import InputError
from fgkg.domain.files import CYPHER_FOLDER

if TYPE_CHECKING:
    from fgkg.graph.vocabulary import Words

_STYLES_OF = {"category": "styles", "outer": "outer_styles", "inner": "inner_styles", "part": "part_styles"}
_PARAMETER = re.compile(r"^// param (\w+)(?: *= *(.*))?$", re.MULTILINE)


@dataclass(frozen=True)
class NamedQuery:
    name: str
    description: str
    defaults: dict[str, Any]
    required: list[str]
    cypher: str
    cypher_2026: str
    """The same, or what takes its place where a vector index can filter."""

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Text becomes a number or a truth value only where the default is one, so ids stay text."""
        known = [*self.required, *self.defaults]
        if unknown := sorted(given.keys() - known):
            takes = ", ".join(known) or "none"
            raise InputError(f"the query {self.name} has no parameter {unknown[0]!r}; it takes {takes}")
        if missing := [name for name in self.required if name not in given]:
            raise InputError(f"the query {self.name} needs the parameter {missing[0]!r}")
        return self.defaults | {name: self._converted(name, value) for name, value in given.items()}

    def in_ontology(self, bound: Mapping[str, Any], words: Words) -> dict[str, Any]:
        """Reads the words as a filter does. A category becomes a list, and "boots" also sets the `styles`."""
        values = dict(bound)
        for name in bound.keys() & _STYLES_OF.keys():
            if not isinstance(word := bound[name], str):
                continue
            kinds = words.kinds(word)
            values[name] = list(dict.fromkeys(one for kind in kinds for one in words.members(kind.category)))
            if styles := sorted({kind.attribute for kind in kinds if kind.attribute}):
                if _STYLES_OF[name] not in bound:
                    raise InputError(
                        f"the query {self.name} knows whole categories only; try {kinds[0].category}"
                    )
                values[_STYLES_OF[name]] = styles
        if isinstance(bound.get("color"), str):
            values["color"] = words.color(bound["color"])
        if isinstance(bound.get("attribute"), str):
            values["attribute"] = words.attribute(
                bound["attribute"], next(iter(values["category"] or ()), None)
            )
        return values

    def _converted(self, name: str, value: Any) -> Any:
        default = self.defaults.get(name)
        if not isinstance(value, str):
            return value
        if name == "by":
            if (kind := value.lower().replace("colour", "color")) not in ("category", "color", "attribute"):
                raise InputError(f"by is category, color or attribute; got {value!r}")
            return kind
        if default is None or isinstance(default, str):
            return value
        parsed = parse_value(value)
        if type(parsed) is not type(default) and (type(parsed), type(default)) != (int, float):
            raise InputError(f"the parameter {name!r} should be like {json.dumps(default)}; got {value!r}")
        return parsed


def parse_value(text: str) -> Any:
    """JSON where it is JSON, and text otherwise."""
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text


@cache
def named_queries() -> dict[str, NamedQuery]:
    queries = {}
    texts = {
        file.name.removesuffix(".cypher"): file.read_text("utf-8")
        for file in CYPHER_FOLDER.joinpath("queries").iterdir()
    }
    for name, cypher in sorted(one for one in texts.items() if "." not in one[0]):
        parameters = _PARAMETER.findall(cypher)
        queries[name] = NamedQuery(
            name,
            description=cypher.partition("\n")[0].removeprefix("// "),
            defaults={key: parse_value(default) for key, default in parameters if default},
            required=[key for key, default in parameters if not default],
            cypher=cypher,
            cypher_2026=texts.get(f"{name}.2026", cypher),
        )
    return queries


def find_named_query(text: str) -> NamedQuery | None:
    """None if the text is Cypher, which is never a single word."""
    if not re.fullmatch(r"[\w.-]+", text):
        return None
    name = text.lower().removesuffix(".cypher").replace("_", "-")
    if name not in named_queries():
        raise InputError(f"no query is named {text!r}; choose from {', '.join(named_queries())}")
    return named_queries()[name]

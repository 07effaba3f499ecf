"""The queries in cypher/queries/. Each starts with `// what it finds`, then `// param name = default`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from fgkg.domain.errors import InputError

_PARAMETER = re.compile(r"^// param (\w+)(?: *= *(.*))?$", re.MULTILINE)


@dataclass(frozen=True)
class NamedQuery:
    name: str
    description: str
    defaults: dict[str, Any]
    required: list[str]
    cypher: str

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Text becomes a number or a truth value only where the default is one, so ids stay text."""
        known = [*self.required, *self.defaults]
        if unknown := sorted(given.keys() - known):
            takes = ", ".join(known) or "none"
            raise InputError(f"the query {self.name} has no parameter {unknown[0]!r}; it takes {takes}")
        if missing := [name for name in self.required if name not in given]:
            raise InputError(f"the query {self.name} needs the parameter {missing[0]!r}")
        return self.defaults | {name: self._converted(name, value) for name, value in given.items()}

    def _converted(self, name: str, value: Any) -> Any:
        default = self.defaults.get(name)
        if not isinstance(value, str):
            return value
        if default is None or isinstance(default, str):
            return _ontology_name(name, value)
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
    for file in sorted(files("fgkg.cypher").joinpath("queries").iterdir(), key=lambda file: file.name):
        name, cypher = file.name.removesuffix(".cypher").replace("_", "-"), file.read_text("utf-8")
        parameters = _PARAMETER.findall(cypher)
        queries[name] = NamedQuery(
            name,
            description=cypher.partition("\n")[0].removeprefix("// "),
            defaults={key: parse_value(default) for key, default in parameters if default},
            required=[key for key, default in parameters if not default],
            cypher=cypher,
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


def _ontology_name(parameter: str, word: str) -> str:
    """`trousers` finds pants. A word that the ontology lacks may be one of the user's own terms."""
    from fgkg.domain.synonyms import attribute_named, category_named, color_named

    if parameter in ("category", "part", "outer", "inner", "upper", "lower"):
        return category_named(word) or word
    if parameter == "by":
        if (kind := word.lower().replace("colour", "color")) not in ("category", "color", "attribute"):
            raise InputError(f"by is category, color or attribute; got {word!r}")
        return kind
    if parameter == "color":
        return color_named(word) or word
    return (attribute_named(word) or word) if parameter == "attribute" else word

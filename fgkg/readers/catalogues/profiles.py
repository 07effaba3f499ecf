"""Profiles: how one kind of catalogue names its columns, and what its labels mean."""

import re
import tomllib
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError

from fgkg.domain import synonyms
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import PARTS
from fgkg.readers.tables import column_key
from fgkg.readers.text import first_complaint, read_text

Role = Literal[
    "id", "group", "title", "category", "color", "color_family", "attributes", "pattern", "price", "currency",
    "in_stock", "image", "sku", "size",
]  # fmt: skip


def _as_list(value: Any) -> Any:
    return ([value] if value else []) if isinstance(value, str) else value


Key = Annotated[str, AfterValidator(column_key)]
Columns = Annotated[list[Key], BeforeValidator(_as_list)]
Category = Annotated[str, AfterValidator(synonyms.stated_category)]


class Derived(BaseModel, extra="forbid"):
    """A column made from others."""

    template: str
    match: re.Pattern[str] | None = None
    """Keeps only what this regular expression finds."""
    lower_case: bool = False


class Profile(BaseModel, extra="forbid"):
    name: str
    recognised_by: list[Columns] = []
    """A file is of this kind if it has all the columns of any one of these lists."""
    layout: Literal["rows", "shopify"] = "rows"
    own_categories: bool = False
    """Whether a label that fgkg does not know becomes a category of its own."""
    id_digits: int = 0
    """Restores the leading zeros of ids that always have this length."""
    photo_beside: str | None = None
    """A template for where a row's photo lies, if it is there."""
    columns: dict[Role, Columns] = {}
    keep: Columns = []
    """Columns that play a role, and are kept as extras too."""
    derived: dict[Key, Derived] = {}
    translations: dict[Key, str] = {}
    """Labels in English, for derived columns and colours."""
    categories: dict[Key, Annotated[list[Category], BeforeValidator(_as_list)]] = {}
    colors: dict[Key, Annotated[str, AfterValidator(synonyms.resolve_color)]] = {}
    attributes: dict[Key, Annotated[str, AfterValidator(synonyms.resolve_attribute)]] = {}

    def recognises(self, keys: Collection[str]) -> bool:
        return any(all(key in keys for key in needed) for needed in self.recognised_by)

    @property
    def id_keys(self) -> list[str]:
        """The columns that can say which product a row is."""
        return [*self.columns.get("id", ()), *self.columns.get("group", ())]

    def category_options(self, label: str) -> list[str] | None:
        """The categories that a label allows: one, several or none. None if the label is unknown."""
        steps = [label, *reversed(re.split(r">|\s/\s|\n", label))]
        # The whole label, then the last two steps of a path such as "Women > Dresses > Maxi".
        for step in steps[:3]:
            if (options := self.categories.get(column_key(step))) is not None:
                return options
            if step is label and len(steps) > 2:
                continue
            if (name := synonyms.category_named(step)) and "," not in step:
                return [name] if name not in PARTS else None
            named = map(synonyms.category_in, re.split(r"[&/,]|\band\b", step))
            if options := list(dict.fromkeys(filter(None, named))):
                return options
        return None

    def color(self, label: str) -> str | None:
        key = column_key(label)
        return self.colors.get(key) or synonyms.color_in(self.translations.get(key, label))

    def attribute(self, label: str, category: str | None) -> str | None:
        return self.attributes.get(column_key(label)) or synonyms.attribute_named(label, category)


@cache
def built_in_profiles() -> dict[str, Profile]:
    """By name, in the order in which they are tried on a file."""
    found = (file.name for file in files("fgkg.profiles").iterdir() if file.name.endswith(".toml"))
    names = sorted((name.removesuffix(".toml") for name in found), key=lambda name: (name == "plain", name))
    return {name: _validated(name, _settings(name)) for name in names}


def load_profile(name_or_path: str | Path) -> Profile:
    """A built-in profile by name, or the user's TOML file."""
    if profile := built_in_profiles().get(str(name_or_path).lower()):
        return profile
    path = Path(name_or_path).expanduser()
    known = ", ".join(built_in_profiles())
    if not path.is_file():
        raise InputError(f"no profile {str(name_or_path)!r}: give a TOML file, or one of {known}")
    try:
        own = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    base = own.pop("extends", "plain")
    if base not in list(built_in_profiles()):
        raise InputError(f"{path}: extends should be one of {known}, not {base!r}")
    return _validated(str(path), _merged(_settings(base), own))


def _settings(name: str) -> dict[str, Any]:
    """A built-in profile's TOML, over the plain profile's category labels."""
    own = tomllib.loads(files("fgkg.profiles").joinpath(f"{name}.toml").read_text("utf-8"))
    return own if name == "plain" else _merged({"categories": _settings("plain")["categories"]}, own)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    tables = (key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict))
    return base | own | {key: base[key] | own[key] for key in tables}


def _validated(name: str, settings: dict[str, Any]) -> Profile:
    try:
        return Profile.model_validate({"name": name} | settings)
    except ValidationError as error:
        raise InputError(f"{name}: {first_complaint(error)}") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error

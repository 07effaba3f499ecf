"""Profiles: how one kind of catalogue names its columns, and what its labels mean."""

import re
import tomllib
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError

from fgkg.domain import synonyms
from fgkg.domain.errors import InputError
from fgkg.domain.files import PROFILE_FOLDER
from fgkg.readers.catalogues.cells import setting_key
from fgkg.readers.tables import column_key
from fgkg.readers.text import first_complaint, read_text

Role = Literal[
    "id", "group", "title", "category", "color", "color_family", "attributes", "pattern", "price", "currency",
    "in_stock", "image", "sku", "size", "brand", "material", "description", "link", "gender", "age_group",
    "listed", "sale_price", "sale_start", "sale_end", "sale_period", "discount", "discount_percent",
    "surcharge",
]  # fmt: skip
_ROLES_IN_EVERY_PROFILE = (
    "currency",
    "brand",
    "material",
    "description",
    "link",
    "gender",
    "age_group",
    "listed",
)


def _as_list(value: Any) -> Any:
    return ([value] if value else []) if isinstance(value, str) else value


Key = Annotated[str, AfterValidator(column_key)]
Columns = Annotated[list[Key], BeforeValidator(_as_list)]
Category = Annotated[str, AfterValidator(synonyms.stated_category)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]
Conditions = dict[Key, list[Annotated[str, AfterValidator(setting_key)]]]


class Derived(BaseModel, extra="forbid"):
    """A column made from others."""

    template: str
    match: re.Pattern[str] | None = None
    """Keeps only what this regular expression finds."""
    lower_case: bool = False


class Stock(BaseModel, extra="forbid"):
    """The values of columns that overrule the quantity."""

    never: Conditions = {}
    """The shop does not offer the product, as it is a draft or hidden."""
    always: Conditions = {}
    """The shop sells it whatever the quantity. A blank value matches a blank cell."""

    def ruling_out(self, cells: Mapping[str, str]) -> list[str]:
        """The columns that say that the shop does not offer it."""
        return [
            key for key, values in self.never.items() if key in cells and setting_key(cells[key]) in values
        ]

    def in_stock(self, cells: Mapping[str, str], columns: Collection[str]) -> bool | None:
        """Whether it is in stock, or None if the quantity decides."""
        if self.ruling_out(cells):
            return False
        rules = ((key, values) for key, values in self.always.items() if key in columns)
        return any(setting_key(cells.get(key, "")) in values for key, values in rules) or None


class Variants(BaseModel, extra="forbid"):
    """How the rows of a parent and its variants belong together. docs/catalogues.md explains each key."""

    share_group: bool = False
    parent: Columns = []
    children: Columns = []
    parent_is_variant: bool = False
    parent_decides: Columns = []
    not_inherited: Columns = []
    translation: Columns = []
    option_name: str = ""
    option_value: Texts = []
    swatches: bool = False
    attributes: Columns = []
    quantity: Columns = []
    quantities_after: Key | None = None
    add_up_locations: bool = False
    gallery: Columns = []
    variant_photo: Columns = []
    alt_text: Columns = []
    position: Columns = []


class Profile(BaseModel, extra="forbid"):
    name: str
    recognised_by: list[Columns] = []
    """A file is of this kind if it has all the columns of any one of these lists."""
    variants: Variants | None = None
    stock: Stock = Stock()
    list_separator: str = ""
    """What stands between several categories, or several choices of an option, in one cell."""
    between_steps: re.Pattern[str] = re.compile(r">|\s/\s|\n")
    """What stands between the steps of a category's path."""
    google_taxonomy: bool = False
    """Whether a category may be a number or a bare name from Google's taxonomy."""
    own_categories: bool = False
    """Whether a label that fgkg does not know becomes a category of its own."""
    id_digits: int = 0
    """Restores the leading zeros of ids that always have this length."""
    photo_beside: str | None = None
    """A template for where a row's photo lies, if it is there."""
    photo_base: str | None = None
    """The URL or folder of the photos that are given by name and do not lie beside the file."""
    columns: dict[Role, Columns] = {}
    keep: Columns = []
    """Columns that play a role, and are kept as extras too."""
    ignore: Texts = []
    """Columns that are not kept as extras. A * stands for any text."""
    derived: dict[Key, Derived] = {}
    translations: dict[Key, str] = {}
    """Labels in English, for derived columns and colours."""
    categories: dict[Key, Annotated[list[Category], BeforeValidator(_as_list)]] = {}
    colors: dict[Key, Annotated[str, AfterValidator(synonyms.resolve_color)]] = {}
    attributes: dict[Key, Annotated[str, AfterValidator(synonyms.resolve_attribute)]] = {}

    def fit(self, keys: Collection[str]) -> int:
        """How many of a file's columns mark it as this profile's. 0 if it is not."""
        found = (len(needed) for needed in self.recognised_by if all(key in keys for key in needed))
        return max(found, default=0) if self.can_read(keys) else 0

    def can_read(self, keys: Collection[str]) -> bool:
        return any(key in keys for key in self.id_keys)

    def ignores(self, column: str) -> bool:
        return any(fnmatchcase(column.lower(), pattern.lower()) for pattern in self.ignore)

    @property
    def id_keys(self) -> list[str]:
        """The columns that can say which product a row is."""
        return [*self.columns.get("id", ()), *self.columns.get("group", ())]

    def color_names(self, label: str) -> list[str]:
        """The ontology's colours in a label, the main one first."""
        key = column_key(label)
        if key in self.colors:
            return [self.colors[key]]
        parts = synonyms.color_parts(self.translations.get(key, label))
        names = (
            self.colors.get(column_key(part))
            or synonyms.color_in(self.translations.get(column_key(part), part))
            for part in parts
        )
        return list(dict.fromkeys(filter(None, names)))

    def shade(self, label: str, color: str) -> str | None:
        return synonyms.shade_in(self.translations.get(column_key(label), label), color)

    def attribute(self, label: str, category: str | None) -> str | None:
        return self.attributes.get(column_key(label)) or synonyms.attribute_named(label, category)


@cache
def built_in_profiles() -> dict[str, Profile]:
    found = (file.name for file in PROFILE_FOLDER.iterdir() if file.name.endswith(".toml"))
    names = sorted(name.removesuffix(".toml") for name in found)
    return {name: _validated(name, _settings(name)) for name in names}


def recognise(keys: Collection[str]) -> Profile | None:
    """The built-in profile that fits a file's columns best."""
    best = max(built_in_profiles().values(), key=lambda profile: profile.fit(keys))
    return best if best.fit(keys) else None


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
    base, layout = own.pop("extends", "plain"), own.pop("layout", "rows")
    for key, name in (("extends", base), ("layout", "plain" if layout == "rows" else layout)):
        if name not in list(built_in_profiles()):
            raise InputError(f"{path}: {key} should be one of {known}, not {name!r}")
    settings = _settings(base)
    if layout != "rows":
        settings |= {key: value for key, value in _settings(layout).items() if key in ("variants", "stock")}
    return _validated(str(path), _merged(settings, own))


def _settings(name: str) -> dict[str, Any]:
    """A built-in profile's TOML over the one that it extends, or else over what all share with `plain`."""
    own = tomllib.loads(PROFILE_FOLDER.joinpath(f"{name}.toml").read_text("utf-8"))
    if name == "plain":
        return own
    if "extends" in own:
        return _merged(_settings(own.pop("extends")), own)
    plain = _settings("plain")
    columns = {role: plain["columns"][role] for role in _ROLES_IN_EVERY_PROFILE}
    return _merged({"categories": plain["categories"], "columns": columns}, own)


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

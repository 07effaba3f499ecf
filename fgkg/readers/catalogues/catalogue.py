"""What was read from one catalogue file, and how it updates a stored product."""

from dataclasses import dataclass, field

from fgkg.domain.catalogue import Product
from fgkg.domain.errors import InputError
from fgkg.readers.catalogues.audiences import audience_of
from fgkg.readers.catalogues.profiles import Profile, Role

_FIELDS: dict[Role, str] = {
    "title": "title",
    "description": "description",
    "brand": "brand",
    "material": "material",
    "link": "link",
    "gender": "gender",
    "age_group": "age_group",
    "listed": "listed",
    "price": "price",
    "in_stock": "in_stock",
    "size": "sizes",
    "image": "images",
}


@dataclass
class Catalogue:
    profile: Profile
    columns: dict[Role, list[str]]
    """The file's columns that play each role, as it names them."""
    extra_columns: list[str]
    """The keys of the columns that are kept as `x_` properties."""
    products: list[Product] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """One for each row that was left out."""
    troubled: set[str] = field(default_factory=set)
    """The ids and groups of those rows."""
    nameless_problems: bool = False
    """Whether one of those rows has no usable id, and so could be any product's."""
    notes: list[str] = field(default_factory=list)
    """What stayed blank and how to mend it, for the summary. Each names the file."""

    @property
    def only_updates(self) -> bool:
        """Whether the file, like a price list, has neither titles nor photos to say what its products are."""
        return not self.columns.keys() & {"title", "image"}

    def over(self, stored: Product, product: Product) -> Product:
        """The product, with what was stored for each column that this file lacks."""
        missing = [name for role, name in _FIELDS.items() if role not in self.columns]
        kept = [name for name in missing if getattr(product, name) in (None, [])]
        kept += [name for name in ("currency", "group", "skus") if not getattr(product, name)]
        if "category" not in self.columns and (stored.shop_category or "title" not in self.columns):
            kept += ["category", "shop_category", "category_from_title", "category_options"]
        if "color" not in self.columns and (stored.color or "title" not in self.columns):
            kept += ["color", "color_names", "shade", "color_from_title"]
        same_label = "category" not in self.columns or product.shop_category == stored.shop_category
        if same_label and not self.columns.keys() & {"pattern", "attributes"}:
            kept.append("attributes")
        merged = product.model_copy(update={name: getattr(stored, name) for name in kept})

        others = {key: value for key, value in stored.extras.items() if key not in self.extra_columns}
        merged.extras = others | product.extras
        merged.audience = audience_of(merged.gender, merged.age_group) or product.audience
        if "category" not in self.columns and not audience_of(stored.gender, stored.age_group):
            merged.audience = merged.audience or stored.audience
        if self.only_updates:  # it may list only some sizes
            merged.skus = list(dict.fromkeys(stored.skus + product.skus))
            # An inventory counts a draft's stock too, and only the product export said that it is a draft.
            if (
                in_stock := self.profile.stock.in_stock(others, others)
            ) is not None and "in_stock" in self.columns:
                merged.in_stock = in_stock
        return merged

"""Correcting what the models and the shop said."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fgkg.api.base import Base
from fgkg.domain.arguments import as_names
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from fgkg.domain.corrections import Edited


class EditVerbs(Base):
    def edit(
        self,
        id: str,
        *,
        category: str | None = None,
        color: str | None = None,
        add: Sequence[str] | str = (),
        remove: Sequence[str] | str = (),
        reject: bool = False,
        undo: bool = False,
        new: bool = False,
    ) -> "Edited":
        """Corrects a product, garment or part. The correction outlasts every later ingest and model.

        `add` and `remove` are attributes. `reject` says that a garment or part is not there. `undo` forgets
        the item's edits. `new` accepts a category or attribute that is not in the vocabulary.
        """
        from fgkg.domain.corrections import Correction
        from fgkg.graph import editing
        from fgkg.graph.collections import settle
        from fgkg.graph.deleting import existing_ids

        corrects = category is not None or color is not None or bool(add or remove)
        if corrects + reject + undo != 1:
            raise InputError("give a category, a colour or attributes; or reject; or undo")
        database, collection = self.database, self.collection
        add, remove = as_names(add), as_names(remove)
        correction = Correction(category, color, add, remove, new, editing.own_terms(database, collection))
        if existing_ids(database, collection, "Product", [id]):
            if reject:
                raise InputError(
                    f"{id} is a product: only garments and parts are rejected; delete it instead"
                )
            edited = editing.edit_product(database, collection, id, None if undo else correction)
        elif reject:
            edited = editing.reject_region(database, collection, id)
        elif undo:
            edited = self._undo(id)
        else:
            edited = editing.edit_region(database, collection, id, correction)
        settle(database, collection)
        return edited

    def _undo(self, region_id: str) -> "Edited":
        from fgkg.graph.editing import described, forget_region_edits
        from fgkg.graph.scene_reader import read_scenes
        from fgkg.pipeline.photos import PhotoIngest

        scene = forget_region_edits(self.database, self.collection, region_id)
        photos = PhotoIngest(self.database, self.collection, self.vision)
        if scene.annotation or not photos.ensure([Path(scene.path)]):
            logging.getLogger(__name__).info("The old labels return when %s is next ingested.", scene.path)
        (scene,) = read_scenes(self.database, self.collection, [scene.id], masks=False, embeddings=False)
        return described(scene, region_id)

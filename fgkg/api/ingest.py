"""Loading photos, labels, catalogues and outfits."""

import os
from pathlib import Path
from typing import Any

from fgkg.api.base import Base
from fgkg.domain.arguments import AnyPath, Report, no_report
from fgkg.domain.errors import InputError
from fgkg.pipeline.run import IngestOptions, IngestSummary


class IngestVerbs(Base):
    def ingest(
        self,
        *paths: AnyPath | list[str] | list[Path],
        annotations: AnyPath | bool = False,
        report: Report = no_report,
        **options: Any,
    ) -> IngestSummary:
        """Loads photos, folders, catalogues and outfit files. A rerun does only what is missing.

        `annotations` names a COCO file whose labels are loaded in the place of predictions. `options` are the
        other fields of `IngestOptions`, such as `sync` and `dry_run`. A file that cannot be used is in the
        summary's `skipped`, and the rest are loaded.
        """
        from fgkg.domain.landmarks import TERMS
        from fgkg.pipeline.ingest import ingest
        from fgkg.pipeline.photos import PhotoIngest

        named: list[AnyPath] = [one for path in paths for one in (path if isinstance(path, list) else [path])]
        if not isinstance(annotations, bool):
            named.append(annotations)
        if not named:
            raise InputError("nothing to ingest: name a photo, a folder, a catalogue or an outfit file")
        absolute = list(dict.fromkeys(map(_existing, named)))
        chosen = IngestOptions(annotations=bool(annotations), **options)
        photos = PhotoIngest(self.database, self.collection, self.vision, chosen, report)
        if chosen.landmarks and not chosen.landmark_weights:
            photos.summary.notes.append(TERMS)
        return ingest(absolute, photos)


def _existing(given: AnyPath) -> Path:
    path = Path(given).expanduser().resolve()
    if not os.fspath(given) or not path.exists():
        raise InputError(f"{given}: no such file or folder")
    return path

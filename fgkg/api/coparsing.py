"""Pixel labels from tags on whole photos."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fgkg.api.base import Base
from fgkg.domain.arguments import Report, no_report

if TYPE_CHECKING:
    from fgkg.coparsing.coparser import Coparser
    from fgkg.coparsing.folder import Coparsing
    from fgkg.coparsing.settings import Features
    from fgkg.evaluation.coparsing import CoparsingScore

Location = str | PathLike[str]
PHOTOS_PER_WRITE = 32


class CoparsingVerbs(Base):
    def coparse(
        self,
        folder: Location,
        tags: Location,
        out: Location,
        *,
        features: "Features" = "deep",
        weights: Location | None = None,
        ingest: bool = False,
        report: Report = no_report,
    ) -> "Coparsing":
        """Writes an indexed PNG per tagged photo, and `labels.json`. `ingest` also stores the garments."""
        from fgkg.coparsing.folder import coparse_folder

        coparser = self._coparser(features, weights)
        if ingest:
            self.database.revision(self.collection)  # an unreachable server should fail before the long part
        source, tags_file, target = (Path(path).expanduser().resolve() for path in (folder, tags, out))
        result = coparse_folder(coparser, source, tags_file, target, report)
        if ingest:
            self._store_regions(result, coparser.name, str(source), report)
        return result

    def train_coparse(
        self,
        folder: Location,
        out: Location,
        *,
        features: "Features" = "deep",
        without: Collection[str] = (),
        limit: int | None = None,
        report: Report = no_report,
    ) -> list[str]:
        """Fits the unary and neighbour terms to pixel labels in the CCP layout. Gives the labels learnt."""
        from fgkg.sources.ccp import Ccp
        from fgkg.training.coparsing import train_coparsing

        model = train_coparsing(Ccp(Path(folder)), features, without, limit, self.options.device, report)
        model.save(Path(out))
        return model.labels

    def eval_coparse(
        self,
        folder: Location,
        *,
        features: "Features" = "deep",
        weights: Location | None = None,
        split: Literal["test", "validation"] = "test",
        limit: int | None = None,
        ablation: bool = True,
        report: Report = no_report,
    ) -> list["CoparsingScore"]:
        """One row for each baseline and ablation, then one for the whole method."""
        from fgkg.evaluation.coparsing import measure_coparsing
        from fgkg.sources.ccp import Ccp

        ccp = Ccp(Path(folder))
        return measure_coparsing(
            self._coparser(features, weights), ccp, ccp.names(split)[:limit], ablation, report
        )

    def _coparser(self, features: "Features", weights: Location | None) -> "Coparser":
        from fgkg.coparsing.coparser import Coparser

        if weights is not None:
            return Coparser(self.options, weights=Path(weights))
        return self.shared(f"coparser {features}", lambda: Coparser(self.options, features))

    def _store_regions(self, result: "Coparsing", model: str, feed: str, report: Report) -> None:
        from fgkg.coparsing.garments import SceneBuilder
        from fgkg.coparsing.label_maps import read_label_map
        from fgkg.graph.collections import settle
        from fgkg.graph.scene_writer import write_scenes
        from fgkg.pipeline.survey import survey
        from fgkg.sources.photos import load_photo

        builder = SceneBuilder(self.vision.encoder, self.options, model)
        for start in range(0, len(result.photos), PHOTOS_PER_WRITE):
            batch = result.photos[start : start + PHOTOS_PER_WRITE]
            paths = [Path(one.path) for one in batch]
            copies = survey(self.database, self.collection, paths, dict.fromkeys(paths, feed)).files.values()
            scenes = [
                builder.build(
                    load_photo(one.path), read_label_map(Path(one.label_map)), result.labels, one.found
                )
                for one in batch
            ]
            write_scenes(self.database, self.collection, scenes, [file for files in copies for file in files])
            report("storing", start + len(batch), len(result.photos))
        settle(self.database, self.collection)

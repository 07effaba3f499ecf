"""Training and measuring the vision models."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fgkg.api.base import Base
from fgkg.domain.arguments import AnyPath, Report
from fgkg.domain.errors import InputError
from fgkg.weights import shipped

if TYPE_CHECKING:
    from fgkg.evaluation.predictions import Figure, Predictor

log = logging.getLogger(__name__)


class VisionModelVerbs(Base):
    """In each `eval_`, `predictions` names a file that keeps the predicted graphs for the next run."""

    def eval_detection(
        self,
        annotations: AnyPath,
        per_class: bool = False,
        predictions: AnyPath | None = None,
        report: Report | None = None,
    ) -> list["Figure"]:
        """F1, calibration and average precision against a COCO file."""
        from fgkg.evaluation.detection import detection_figures
        from fgkg.sources.coco import read_labelled_images

        truth = read_labelled_images(annotations)
        scenes = self._predictor(predictions, report).files([image.path for image in truth])
        return detection_figures(truth, scenes, per_class)

    def eval_scene_graph(
        self, annotations: AnyPath, predictions: AnyPath | None = None, report: Report | None = None
    ) -> list["Figure"]:
        """Recall@K of belongs-to triplets, and of attribute and colour triplets if the file labels them."""
        from fgkg.evaluation.scene_graph import scene_graph_figures
        from fgkg.sources.coco import read_labelled_images

        truth = read_labelled_images(annotations)
        return scene_graph_figures(
            truth, self._predictor(predictions, report).files([image.path for image in truth])
        )

    def eval_tags(
        self,
        labels: AnyPath,
        limit: int | None = None,
        predictions: AnyPath | None = None,
        report: Report | None = None,
    ) -> list["Figure"]:
        """Against a catalogue file, or the test part of the Stanford or DeepFashion attribute folder."""
        from fgkg.evaluation.tags import attribute_figures, catalogue_figures
        from fgkg.sources import attribute_sets as sets
        from fgkg.sources.catalogues import read_catalogue

        path, predictor = Path(labels), self._predictor(predictions, report)
        if path.is_file():
            return catalogue_figures(read_catalogue(path).products[:limit], predictor, self.text_encoder)
        if (path / "split" / "val_attr.txt").is_file():
            tagged, classes = sets.read_deepfashion(path, test=True), sets.DEEPFASHION_CLASSES
        else:
            tagged, classes = sets.read_stanford(path, test=True), sets.STANFORD_CLASSES
        return attribute_figures(list(tagged)[:limit], classes, predictor, self.text_encoder)

    def eval_street(
        self,
        ccp: AnyPath,
        split: str = "test",
        pairs: int = 101,
        predictions: AnyPath | None = None,
        report: Report | None = None,
    ) -> list["Figure"]:
        """Mask IoU, layering, who wears what in `pairs` pasted pairs, and false alarms, on CCP."""
        from fgkg.evaluation.street import street_figures
        from fgkg.sources.ccp import Ccp

        data = Ccp(Path(ccp))
        return street_figures(data, data.names(split), self._predictor(predictions, report), pairs)

    def train_detector(
        self,
        sources: Sequence[AnyPath],
        out: AnyPath,
        fresh: bool = False,
        most_products: int = 2000,
        **schedule: Any,
    ) -> Path:
        """Fine-tunes the client's detector, or with `fresh` trains one from the pretrained backbone.

        Each source is a COCO file, a catalogue or a CCP folder; with none, the collection's labels and
        corrections are used. `schedule` takes `steps`, `batch_size`, `head_rate`, `backbone_rate` and `seed`.
        """
        from fgkg.graph.scene_reader import iter_scenes
        from fgkg.sources.catalogues import read_catalogue
        from fgkg.training.detector import train_detector
        from fgkg.training.detector_loop import Schedule
        from fgkg.training.detector_sources import TrainingSet

        weights, data = _weights_path(out), TrainingSet()
        for source in map(Path, sources):
            if source.is_dir():
                data.add_ccp(source)
            elif source.suffix.lower() == ".json":
                data.add_coco(source)
            else:
                data.add_products(read_catalogue(source).products, most_products)
        if not sources:
            data.add_scenes(iter_scenes(self.database, self.collection, embeddings=False))
        start = None if fresh else Path(self.options.detector or shipped("detector"))
        train_detector(data, start, Schedule(**schedule), self.options.device, weights, log.info)
        return weights

    def train_attributes(
        self, sources: Sequence[AnyPath], out: AnyPath, fresh: bool = False, most: int = 10_000
    ) -> Path:
        """Refines the client's category, colour and attribute heads; with `fresh`, from zero-shot.

        Each source is a COCO file, a catalogue or the Stanford folder, of which the last two give `most`
        photos at most; with none, the collection's labels and corrections are used.
        """
        from fgkg.graph.scene_reader import iter_scenes
        from fgkg.training.tagger import fit_tagger
        from fgkg.training.tagger_examples import examples_in, scene_examples
        from fgkg.vision.encoder import ImageEncoder

        weights = _weights_path(out)
        # Embedding is nearly all of the work, so remembering the vectors is what lets a run resume.
        encoder = ImageEncoder(self.options.device, self.options.runtime, weights.with_suffix(".checkpoint"))
        examples = [
            one for source in sources for one in examples_in(Path(source), most, self.vision, encoder)
        ]
        if not sources:
            examples += scene_examples(iter_scenes(self.database, self.collection), encoder)
        if not examples:
            raise InputError("there are no labelled or corrected garments to train on")
        fit_tagger(
            examples, self.text_encoder.embed, None if fresh else self.vision.tagger, weights, log.info
        )
        weights.with_suffix(".checkpoint").unlink(missing_ok=True)
        return weights

    def train_encoder(self, photos: Sequence[AnyPath], out: AnyPath) -> Path:
        """Calibrates the image encoder's int8 form on a dozen varied photos."""
        from fgkg.sources.photos import load_photo
        from fgkg.training.encoder import calibrate_encoder

        weights = _weights_path(out)
        calibrate_encoder([load_photo(Path(photo)).picture for photo in photos], weights)
        return weights

    def _predictor(self, store: AnyPath | None, report: Report | None) -> "Predictor":
        from fgkg.evaluation.predictions import Predictor

        return Predictor(self.vision, Path(store) if store else None, report)


def _weights_path(out: AnyPath) -> Path:
    if Path(out).suffix != ".safetensors":
        raise InputError(f"name the weight file NAME.safetensors, not {out}")
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    return Path(out)

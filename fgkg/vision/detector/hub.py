"""Any Hugging Face object-detection checkpoint in place of fgkg's detector."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fgkg.domain.errors import ModelError
from fgkg.domain.geometry import box_areas, box_coverage
from fgkg.domain.ontology import CATEGORIES, PARTS, first_term
from fgkg.vision.detector.detections import Detection, Detections
from fgkg.vision.locator.model import Located
from fgkg.vision.runtime.backbones import pretrained
from fgkg.vision.runtime.runner import resolve_device

PERSON = "person"
MASK_SIDE = 256


class HubDetector:
    """Such models give only boxes, so a mask is a box less the smaller ones, and overlap decides owners."""

    thresholds = (0.5, 0.5)

    def __init__(self, name: str, label_map: str | None, device: str = "auto") -> None:
        try:
            self.processor = pretrained("AutoImageProcessor", name)
            self.model = pretrained("AutoModelForObjectDetection", name).to(resolve_device(device))
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).strip().splitlines()[0]
            raise ModelError(f"{name} does not load as an object detector: {cause}") from error
        labels: dict[int, str] = self.model.config.id2label
        known = {label: first_term(label) for label in labels.values()}
        mapping = {label: term for label, term in known.items() if term in (*CATEGORIES, PERSON)}
        mapping |= _read_label_map(Path(label_map), set(known)) if label_map else {}
        if not set(mapping.values()) - {PERSON}:
            raise ModelError(f"no label of {name} is a category; give --label-map")
        self.categories = {index: mapping[label] for index, label in labels.items() if label in mapping}

    @torch.inference_mode()
    def detect(self, pictures: Sequence[Tensor], located: Sequence[Located]) -> list[Detections]:
        """It looks at each whole picture, wherever the people are."""
        return [self._detect(picture) for picture in pictures]

    def _detect(self, picture: Tensor) -> Detections:
        channels = picture.permute(2, 0, 1).cpu()
        inputs = self.processor(channels, input_data_format="channels_first", return_tensors="pt")
        outputs = self.model(**inputs.to(self.model.device))
        result = self.processor.post_process_object_detection(outputs, threshold=self.thresholds[0])[0]
        detections = Detections()
        for index in result["scores"].argsort(descending=True).tolist():
            category = self.categories.get(result["labels"][index].item())
            box = result["boxes"][index].clamp(0, 1).cpu().numpy()
            if category == PERSON:
                detections.wearers.append(box)
            elif category:
                found = Detection(box, {category: result["scores"][index].item()})
                (detections.parts if category in PARTS else detections.garments).append(found)
        boxes = np.array([garment.box for garment in detections.garments], np.float32).reshape(-1, 4)
        for garment, area in zip(detections.garments, box_areas(boxes), strict=True):
            garment.mask = torch.full((MASK_SIDE, MASK_SIDE), float(8 - 4 * area), device=picture.device)
        for part in detections.parts:
            part.owners = (10 * box_coverage(part.box, boxes)[0] - box_areas(boxes)).astype(np.float32)
        if PERSON not in self.categories.values() and len(boxes) > 1:
            detections.wearers.append(np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)]))
        return detections


def _read_label_map(path: Path, labels: set[str]) -> dict[str, str]:
    try:
        mapping = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read the label map {path}: {error}") from error
    if not isinstance(mapping, dict) or not all(isinstance(value, str) for value in mapping.values()):
        raise ModelError(f'{path} should be a JSON object such as {{"handbag": "bag"}}')
    if unknown := sorted(mapping.keys() - labels):
        raise ModelError(f"{path} names labels that the checkpoint lacks: {', '.join(unknown)}")
    return {label: first_term(category) for label, category in mapping.items()}

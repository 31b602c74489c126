"""A model folder: the networks as ONNX files, and `model.json` with the threshold model."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from crackline.detection.settings import ThresholdModel
from crackline.errors import CracklineError

SHIPPED = Path(__file__).parents[1] / "models"
FORMAT_VERSION = 2
MANIFEST = "model.json"
INPUTS, OUTPUT = ("grey", "neighbours"), "probability"
NETWORKS = ("selector", "refiner", "tdcnn")


@dataclass(frozen=True)
class Design:
    """How the selector and the refiner of one format read the road."""

    tile_px: int  # The square that the refiner marks.
    halo_px: int  # What it reads around that.
    darkest: bool  # Whether contrast and halving go by the darkest of each four pixels.
    linked: bool  # Whether the refiner also hears from adjoining tiles.

    @property
    def window_px(self) -> int:
        return self.tile_px + 2 * self.halo_px


DESIGNS = {
    1: Design(64, 24, darkest=False, linked=False),
    2: Design(16, 4, darkest=True, linked=True),
}
DESIGN = DESIGNS[FORMAT_VERSION]


def model_path(folder: Path, name: str, half: bool = False) -> Path:
    return folder / (f"{name}.fp16.onnx" if half else f"{name}.onnx")


def weights_path(folder: Path, name: str) -> Path:
    """Return what training carries on from. Detection does not need it."""
    return folder / f"{name}.safetensors"


def model_files(folder: Path) -> list[Path]:
    networks = [model_path(folder, name, half) for name in NETWORKS for half in (False, True)]
    return [folder / MANIFEST, *networks]


@dataclass(frozen=True)
class Models:
    folder: Path
    design: Design
    threshold: ThresholdModel
    sha256: str

    @classmethod
    def load(cls, folder: Path | None = None) -> "Models":
        folder = folder or SHIPPED
        try:
            contents = [path.read_bytes() for path in model_files(folder)]
            manifest = json.loads(contents[0])
            if (design := DESIGNS.get(manifest["format_version"])) is None:
                raise CracklineError(
                    f"{folder} has model format {manifest['format_version']}; "
                    f"this release reads 1 to {FORMAT_VERSION}"
                )
            threshold = ThresholdModel(**manifest["threshold"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise CracklineError(f"{folder} is not a complete model folder: {error}") from error
        return cls(folder, design, threshold, hashlib.sha256(b"".join(contents)).hexdigest())

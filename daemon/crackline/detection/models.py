"""A model folder: the networks as ONNX files, and `model.json` with the threshold model."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from crackline.detection.settings import ThresholdModel
from crackline.errors import CracklineError

SHIPPED = Path(__file__).parents[1] / "models"
FORMAT_VERSION = 1
MANIFEST = "model.json"
INPUT, OUTPUT = "grey", "probability"
NETWORKS = ("selector", "refiner", "tdcnn")


def model_path(folder: Path, name: str, half: bool = False) -> Path:
    return folder / (f"{name}.fp16.onnx" if half else f"{name}.onnx")


def model_files(folder: Path) -> list[Path]:
    networks = [model_path(folder, name, half) for name in NETWORKS for half in (False, True)]
    return [folder / MANIFEST, *networks]


def write_manifest(folder: Path, threshold: ThresholdModel) -> None:
    manifest = {"format_version": FORMAT_VERSION, "threshold": asdict(threshold)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


@dataclass(frozen=True)
class Models:
    folder: Path
    threshold: ThresholdModel
    sha256: str

    @classmethod
    def load(cls, folder: Path | None = None) -> "Models":
        folder = folder or SHIPPED
        try:
            contents = [path.read_bytes() for path in model_files(folder)]
            manifest = json.loads(contents[0])
            if manifest["format_version"] != FORMAT_VERSION:
                raise CracklineError(
                    f"{folder} has model format {manifest['format_version']}; "
                    f"this release reads {FORMAT_VERSION}"
                )
            threshold = ThresholdModel(**manifest["threshold"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise CracklineError(f"{folder} is not a complete model folder: {error}") from error
        return cls(folder, threshold, hashlib.sha256(b"".join(contents)).hexdigest())

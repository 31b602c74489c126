"""A model folder: its networks as ONNX files, and `model.json`, which describes them."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from crackline.core.errors import CracklineError
from crackline.core.origins import Origin
from crackline.core.road import AreaKind, Kind, LineKind
from crackline.detection.settings import OPEN, ModelChoice, ThresholdModel

SHIPPED = Path(__file__).parents[2] / "models"
OPEN_FOLDER = SHIPPED / OPEN
FORMAT_VERSION = 3
MANIFEST = "model.json"
INPUTS, OUTPUT = ("grey", "neighbours"), "probability"
PEAK_ODDS = 9  # Times the odds of its level, for a class whose peak is not given.
NETWORKS = ("selector", "refiner", "lane", "tdcnn")
PARTS = (*NETWORKS, "threshold")


@dataclass(frozen=True)
class CloseDesign:
    """How the selector and the refiner read the road."""

    tile_px: int = 16  # The square that the refiner marks.
    halo_px: int = 4  # What it reads around that.

    def __post_init__(self) -> None:
        if self.tile_px != CloseDesign.tile_px:
            raise ValueError(f"this release reads tiles of {CloseDesign.tile_px} px only")

    @property
    def window_px(self) -> int:
        return self.tile_px + 2 * self.halo_px


@dataclass(frozen=True)
class LaneDesign:
    """The lane network's classes, in the order of its outputs, with the probability that counts.

    A class with None is not assessed. An area must also reach its class's peak somewhere.
    """

    pitch_mm: int
    lines: dict[LineKind, float | None]
    areas: dict[AreaKind, float | None]
    peaks: dict[AreaKind, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        unknown = {*self.lines} - {*get_args(LineKind)} | {*self.areas} - {*get_args(AreaKind)}
        if unknown:
            raise ValueError(f"this release does not know the class {min(unknown)}")

    def peak(self, kind: AreaKind, level: float) -> float:
        return self.peaks.get(kind, PEAK_ODDS * level / (1 + (PEAK_ODDS - 1) * level))

    @property
    def assessed(self) -> list[Kind]:
        classes: list[tuple[Kind, float | None]] = [*self.lines.items(), *self.areas.items()]
        return [kind for kind, level in classes if level is not None]


def outputs_of(network: str) -> tuple[str, ...]:
    return ("lines", "areas") if network == "lane" else (OUTPUT,)


def model_path(folder: Path, name: str, half: bool = False) -> Path:
    return folder / (f"{name}.fp16.onnx" if half else f"{name}.onnx")


def weights_path(folder: Path, name: str) -> Path:
    """Return what training carries on from. Detection does not need it."""
    return folder / f"{name}.safetensors"


def _from_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """It has no lane network, so it runs beside the shipped one, whose terms then cover it."""
    shipped = read_manifest(SHIPPED)["networks"]
    research = [*manifest.pop("from_shipped"), "lane"]
    return manifest | {
        "format_version": 3,
        "networks": {"refiner": {"tile_px": 16, "halo_px": 4}, "lane": shipped["lane"]},
        "borrowed": ["lane"],
        "origins": {part: ["research" if part in research else "own"] for part in PARTS},
    }


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return `model.json` in the present format."""
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    manifest = _from_format_2(manifest) if manifest["format_version"] == 2 else manifest
    if manifest["format_version"] != FORMAT_VERSION:
        raise CracklineError(
            f"{folder} has model format {manifest['format_version']}; this release reads 2 to "
            f"{FORMAT_VERSION}. Train it again with `crackline train`"
        )
    return manifest


def _origins(manifest: dict[str, Any]) -> dict[str, list[Origin]]:
    origins = {part: manifest["origins"][part] for part in PARTS}
    for part, own in origins.items():
        if not own or not {*own} <= {*get_args(Origin)}:
            raise ValueError(f"the {part}'s origins must be among {', '.join(get_args(Origin))}")
    # A borrowed network is the default model's, whatever the folder says of it.
    return origins | {part: ["research"] for part in manifest.get("borrowed", [])}


def model_files(folder: Path) -> list[Path]:
    """Return the files that detection reads, starting with the manifest."""
    borrowed = read_manifest(folder).get("borrowed", [])
    homes = {name: SHIPPED if name in borrowed else folder for name in NETWORKS}
    networks = [model_path(homes[name], name, half) for name in NETWORKS for half in (False, True)]
    return [folder / MANIFEST, *networks]


def _sha256(paths: list[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@dataclass(frozen=True)
class Models:
    folder: Path
    files: dict[str, Path]  # By name.
    close: CloseDesign
    lane: LaneDesign
    threshold: ThresholdModel
    origins: dict[str, list[Origin]]  # By part.
    sha256: str

    @classmethod
    def load(cls, choice: ModelChoice = None) -> "Models":
        folder = OPEN_FOLDER if choice == OPEN else choice or SHIPPED
        try:
            manifest, paths = read_manifest(folder), model_files(folder)
            return cls(
                folder,
                {path.name: path for path in paths},
                CloseDesign(**manifest["networks"]["refiner"]),
                LaneDesign(**manifest["networks"]["lane"]),
                ThresholdModel(**manifest["threshold"]),
                _origins(manifest),
                _sha256(paths),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise CracklineError(f"{folder} is not a complete model folder: {error}") from error

    @property
    def all_origins(self) -> tuple[Origin, ...]:
        return tuple(sorted({each for own in self.origins.values() for each in own}))

    def parts_from(self, origin: Origin) -> list[str]:
        return sorted(part for part, own in self.origins.items() if origin in own)

    @property
    def own_sha256(self) -> str:
        """Leaves out what is borrowed, so it is the hash that a survey of release 0.4.0 has."""
        return _sha256([path for path in self.files.values() if path.parent == self.folder])

    def path(self, network: str, half: bool = False) -> Path:
        return self.files[model_path(self.folder, network, half).name]

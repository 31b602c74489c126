"""Reads and validates `config.yaml`."""

import json
import os
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from crackline.cabin.settings import DEFAULT_KEYS, EventKey
from crackline.detection.settings import DetectionSettings
from crackline.errors import CracklineError
from crackline.gnss.settings import GnssSettings
from crackline.monitor.settings import MonitorSettings
from crackline.optics import Scale
from crackline.recording.settings import RecordingSettings
from crackline.road import Route
from crackline.sources.camera.settings import CameraSettings
from crackline.survey.settings import RatingSettings

MAX_BYTES = 100_000
_SECTIONS = {"route", "scale", "camera", "gnss", "recording", "rating", "zones", "monitor"}
_SECTIONS |= {"detection", "imagery", "refined", "paper"}
_TEXT_KEYS = {"serial", "name", "direction", "lane", "key", "token"}
_PATH_KEYS = {
    "calibration",
    "surveys",
    "sockets",
    "emulator_images",
    "features",
    "source",
    "models",
}
_MESSAGES = {
    "extra_forbidden": "unknown key",
    "unexpected_keyword_argument": "unknown key",
    "model_type": "should be a section of keys and values",
    "dataclass_type": "should be a section of keys and values",
}


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    frame_lines: int = Field(default=2000, ge=100, le=20_000)
    scale: Scale = Scale()
    route: Route = Route()
    workers: int | None = Field(default=None, ge=1, le=64)
    calibration: Path | None = None
    surveys: Path = Path("surveys")
    sockets: Path | None = None
    start_at_boot: bool = False
    hang_s: float = Field(default=20.0, ge=2, le=600)
    event_keys: tuple[EventKey, ...] = DEFAULT_KEYS
    monitor: MonitorSettings = MonitorSettings()
    survey_speed_kmh: float = Field(default=100.0, gt=0, le=300)
    camera: CameraSettings = CameraSettings()
    gnss: GnssSettings = GnssSettings()
    recording: RecordingSettings = RecordingSettings()
    detection: DetectionSettings = DetectionSettings()
    rating: RatingSettings = RatingSettings()

    @field_validator("event_keys")
    @classmethod
    def _distinct(cls, keys: tuple[EventKey, ...]) -> tuple[EventKey, ...]:
        if len({each.key for each in keys}) + len({each.kind for each in keys}) < 2 * len(keys):
            raise ValueError("a key or a kind is repeated")
        return keys


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which YAML would settle silently, and aliases, which can explode."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases (*name) are not supported")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"{key.value} is repeated on line {key.start_mark.line + 1}")
            seen.add(str(key.value))
        for key, value in node.value:
            # YAML would read the serial number 0123 as the octal number 83.
            if str(key.value) in _TEXT_KEYS and value.tag.endswith((":int", ":float", ":bool")):
                value.tag = "tag:yaml.org,2002:str"
        mapping = super().construct_mapping(node, deep)
        # A section whose lines are all commented out is no mistake.
        return {str(k): {} if v is None and k in _SECTIONS else v for k, v in mapping.items()}


def _anchor_paths(section: object, folder: Path) -> None:
    """Make the paths in a configuration relative to its own folder."""
    if isinstance(section, dict):
        for key, value in section.items():
            _anchor_paths(value, folder)
            if key in _PATH_KEYS and isinstance(value, str) and "://" not in value:
                section[key] = folder / os.path.expanduser(value)  # noqa: PTH111 (it never raises)


def _parse(path: Path) -> str:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise CracklineError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        document = yaml.load(text, _Loader)
        _anchor_paths(document, path.parent)
        return json.dumps({} if document is None else document, default=str)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise CracklineError(f"{path} is not valid YAML: {error}") from error


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"])) or "the file"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    return f"{key}: " + _MESSAGES.get(
        problem["type"], f"{problem['msg']}, not {problem['input']!r}"
    )


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        return Config.model_validate_json(_parse(path))
    except ValidationError as error:
        problems = map(_explain, error.errors())
        raise CracklineError(f"{path}: {'; '.join(problems)}") from error


def stored_config(settings_json: str) -> Config:
    """Return the settings that a survey was made with."""
    try:
        return Config.model_validate_json(settings_json)
    except ValidationError as error:
        problems = "; ".join(map(_explain, error.errors()))
        raise CracklineError(
            f"this release cannot use the survey's settings: {problems}"
        ) from error

"""Starts a model folder from the models in use, and keeps its manifest."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crackline.core.errors import CracklineError
from crackline.core.folders import write_whole
from crackline.core.origins import Origin
from crackline.detection.inference.models import (
    MANIFEST,
    NETWORKS,
    Models,
    read_manifest,
    weights_path,
)
from crackline.detection.settings import ThresholdModel

RUN = "training.json"
NOTICE = "NOTICE.txt"  # A licence that must go wherever the weights do.


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    write_whole(folder / MANIFEST, (json.dumps(manifest, indent=2) + "\n").encode())


def _amend(folder: Path, **changes: object) -> None:
    write_manifest(folder, read_manifest(folder) | changes)


def note_training(folder: Path, part: str, started_from: Iterable[Origin] = ()) -> None:
    """Record that a part has learnt from the user's images, on top of what it started from."""
    origins = read_manifest(folder)["origins"] | {part: sorted({*started_from, "own"})}
    _amend(folder, origins=origins)


def note_lane_levels(folder: Path, levels: dict[str, float | None]) -> None:
    """Record the probability that counts for each of the lane network's classes."""
    networks = read_manifest(folder)["networks"]
    lane = networks["lane"]
    peaks = lane.get("peaks", {})  # Each was chosen together with its level.
    lane["peaks"] = {name: peaks[name] for name in peaks if levels[name] == lane["areas"][name]}
    for group in ("lines", "areas"):
        lane[group] = {name: levels[name] for name in lane[group]}
    _amend(folder, networks=networks)


def write_threshold(folder: Path, threshold: ThresholdModel) -> None:
    _amend(folder, threshold=asdict(threshold))
    note_training(folder, "threshold")


def _copy(source: Path, folder: Path) -> None:
    """The manifest comes last, so that a folder that has one is whole."""
    models, manifest = Models.load(source), read_manifest(source)
    manifest.pop("borrowed", None)
    weights = [weights_path(models.path(name).parent, name) for name in NETWORKS]
    for path in (source / NOTICE, *weights, *models.files.values()):
        if path.exists() and path.name != MANIFEST:
            write_whole(folder / path.name, path.read_bytes())
    write_manifest(folder, manifest)


def refuse_taken(folder: Path, resuming: bool) -> None:
    if folder.exists() and any(folder.iterdir()) and not (resuming and (folder / RUN).exists()):
        raise CracklineError(f"{folder} is not empty; give a new folder")


def is_finished(folder: Path, run: dict[str, object]) -> bool:
    """Claim an empty folder for a run of training, or check that it holds that same run."""
    run = json.loads(json.dumps({"format_version": 1, **run}))
    if not (folder / RUN).exists():
        write_whole(folder / RUN, json.dumps(run, indent=2).encode())
    was = json.loads((folder / RUN).read_bytes())
    if other := [key for key in run if was.get(key) != run[key]]:
        raise CracklineError(f"{folder} holds a run with other {other[0]}; give a new folder")
    return (folder / MANIFEST).exists()


@contextmanager
def unfinished_folder(folder: Path, base: Models, parent: Path) -> Iterator[Path]:
    """Yield a copy of `base` within `parent`, where it outlasts a failure, to become `folder`."""
    work = parent / "unfinished"
    work.mkdir(exist_ok=True)
    if not (work / MANIFEST).exists():
        _copy(base.folder, work)
    yield work
    folder.mkdir(parents=True, exist_ok=True)
    _copy(work, folder)
    shutil.rmtree(work)

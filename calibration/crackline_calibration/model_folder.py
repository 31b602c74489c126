"""Starts a model folder from the models in use, and keeps its manifest."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crackline.detection.models import DESIGN, MANIFEST, NETWORKS, Models, model_files, weights_path
from crackline.detection.settings import ThresholdModel
from crackline.errors import CracklineError

_log = logging.getLogger(__name__)


def _manifest(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / MANIFEST).read_bytes()))


def _amend(folder: Path, **changes: object) -> None:
    (folder / MANIFEST).write_text(json.dumps(_manifest(folder) | changes, indent=2) + "\n")


def from_shipped(folder: Path) -> list[str]:
    """Return the parts that the shipped weights' terms cover. Format 1 does not say, so all."""
    return list(_manifest(folder).get("from_shipped", [*NETWORKS, "threshold"]))


def note_training(folder: Path, part: str, tuned_from: Models | None) -> None:
    inherited = [other for other in from_shipped(folder) if other != part]
    if tuned_from and part in from_shipped(tuned_from.folder):
        inherited.append(part)
    _amend(folder, from_shipped=sorted(inherited))


def write_threshold(folder: Path, threshold: ThresholdModel) -> None:
    _amend(folder, threshold=asdict(threshold))
    note_training(folder, "threshold", None)


def base_for(out: Path, configured: Path | None) -> Models:
    """Return the models that training into `out` starts from."""
    base = Models.load(configured)
    if base.design != DESIGN:
        _log.warning("%s is of format 1, so training starts from the shipped models.", base.folder)
        base = Models.load()
    if out.resolve() == base.folder.resolve():
        raise CracklineError(f"{out} holds the models in use; give a new folder")
    if (out / MANIFEST).exists() and Models.load(out).design != DESIGN:
        raise CracklineError(f"{out} holds models of format 1; give a new folder")
    return base


def start_folder(folder: Path, base: Models) -> None:
    """Make a new folder a copy of `base`, so that it is complete whichever parts are trained."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = [weights_path(base.folder, name) for name in NETWORKS]
    # The manifest comes last, so that a folder that has one is whole.
    for path in [*weights, *reversed(model_files(base.folder))]:
        if path.exists() and not (folder / MANIFEST).exists():
            shutil.copyfile(path, folder / path.name)


@contextmanager
def draft_folder(folder: Path, base: Models) -> Iterator[Path]:
    """Yield a copy of `base` to change, which becomes `folder` only if nothing goes wrong."""
    if folder.exists() and any(folder.iterdir()):
        raise CracklineError(f"{folder} is not empty; give a new folder")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder.parent) as private:
        draft = Path(private) / folder.name
        start_folder(draft, base)
        yield draft
        draft.rename(folder)

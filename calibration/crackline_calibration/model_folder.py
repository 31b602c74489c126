"""Starts a model folder from the models in use."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from crackline.detection.models import Models, model_files
from crackline.errors import CracklineError


def start_folder(folder: Path, base: Models) -> None:
    """Make a new folder a copy of `base`, so that it is complete whichever parts are trained."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in model_files(base.folder):
        if not (folder / path.name).exists():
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

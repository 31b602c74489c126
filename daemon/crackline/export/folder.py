"""Puts an export into its folder whole or not at all, replacing only an earlier export's files."""

import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from crackline.core.errors import CracklineError
from crackline.core.files import checksum, real_path, sync
from crackline.core.folders import Lock
from crackline.core.helpers import cores

# In the form that `sha256sum --check` reads, so that whoever receives an export can verify it.
MANIFEST = "crackline.sha256"
STAGING = ".crackline-incomplete"


def _is_within(out: Path, name: str) -> bool:
    """A link, or a manifest that was tampered with, must not lead to files elsewhere."""
    return real_path(out / name) == real_path(out) / name.lstrip("/")


def _ours(manifest: Path) -> set[str]:
    """A file is ours to replace only while it is exactly as an export left it."""
    out = manifest.parent
    lines = manifest.read_text(errors="replace").splitlines() if manifest.is_file() else []
    return {
        name
        for digest, _, name in (line.partition("  ") for line in lines)
        if (out / name).is_file() and _is_within(out, name) and checksum(out / name) == digest
    }


def _refuse_foreign(out: Path, names: list[str], ours: set[str]) -> None:
    folders = {str(folder) for name in names for folder in Path(name).parents[:-1]}
    usable = ours | {name for name in folders if (out / name).is_dir() and _is_within(out, name)}
    for name in (*sorted(folders), *names):
        if os.path.lexists(f"{out / name}-wal"):
            raise CracklineError(f"{out / name} is open in another program; close it first")
        if os.path.lexists(out / name) and name not in usable:
            raise CracklineError(
                f"{out / name} is not from an export, or was changed since; "
                "move it away, or give another --out"
            )


def _remove(out: Path, names: Iterable[str]) -> None:
    """Folders that this empties go too."""
    for name in names:
        (out / name).unlink(missing_ok=True)
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):
                (out / folder).rmdir()


def _swap(staging: Path, manifest: Path, names: list[str], ours: set[str]) -> None:
    """Even if this is killed, it leaves files of one export only, and not the last of them."""
    out = manifest.parent
    _remove(out, (*reversed(names), *ours.difference(names)))
    for name in (manifest.name, *names):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(out / name)


def _publish(staging: Path, manifest: Path, last: list[str]) -> None:
    written = {str(path.relative_to(staging)) for path in staging.rglob("*") if path.is_file()}
    names = [*sorted(written.difference(last)), *(name for name in last if name in written)]
    with ThreadPoolExecutor(cores()) as threads:
        digests = threads.map(checksum, (staging / name for name in names))
        for name in names:
            sync(staging / name)
        lines = [f"{digest}  {name}\n" for digest, name in zip(digests, names, strict=True)]
    (staging / manifest.name).write_text("".join(lines))
    sync(staging / manifest.name)
    _refuse_foreign(manifest.parent, names, ours := _ours(manifest))
    with ThreadPoolExecutor(1) as thread:  # Ctrl-C waits for it.
        thread.submit(_swap, staging, manifest, names, ours).result()


@contextmanager
def staged(out: Path, names: list[str], manifest: str = MANIFEST) -> Iterator[Path]:
    """Yield a folder to write in. Its files move to `out` if all goes well.

    These names are checked before any work is done, and move last, in order. An export leaves
    alone one that has a manifest of another name.
    """
    made, staging = not os.path.lexists(out), out / STAGING
    if not made and not out.is_dir():
        raise CracklineError(f"{out} is not a folder")
    out.mkdir(parents=True, exist_ok=True)
    with closing(Lock(out, f"{out} is being written by another process")):
        _refuse_foreign(out, names, _ours(out / manifest))
        shutil.rmtree(staging, ignore_errors=True)  # From an export that was killed.
        staging.mkdir()
        try:
            yield staging
            _publish(staging, out / manifest, names)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if made:
                with suppress(OSError):
                    out.rmdir()  # Only if it is still empty.

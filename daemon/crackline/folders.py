"""Locks, syncs and names folders. The kernel drops a lock when its holder dies."""

import fcntl
import os
import time
from pathlib import Path

from crackline.errors import NotYetError

TRIES, RETRY_S = 5, 0.02  # `is_held` takes the lock for an instant.


class Lock:
    def __init__(self, path: Path, in_use: str) -> None:
        """Take the lock on a file or folder that exists, or fail with the message `in_use`."""
        self._descriptor = os.open(path, os.O_RDONLY)
        for _ in range(TRIES):
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                time.sleep(RETRY_S)
        self.close()
        raise NotYetError(in_use)

    def close(self) -> None:
        os.close(self._descriptor)


def is_held(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def sync_folder(folder: Path) -> None:
    """Without this a power cut can lose a new file, however well the file itself was synced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def name_of(folder: Path) -> str:
    """A name that is not UTF-8 could go into no message."""
    return folder.name.encode(errors="replace").decode()

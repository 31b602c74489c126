"""Syncs segments to the disk on a thread of its own, so that writing need not wait for it."""

import os
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

SYNC_S = 0.25  # A sync may take as long again, and no frame should wait over half a second.


class Syncer:
    def __init__(self) -> None:
        self._descriptors: SimpleQueue[int | None] = SimpleQueue()
        self._written = False
        self.error: OSError | None = None
        self._thread = threading.Thread(target=self._run, name="syncer", daemon=True)
        self._thread.start()

    def follow(self, descriptor: int) -> None:
        """Go on to another file, after a last sync of the one before."""
        self._descriptors.put(os.dup(descriptor))

    def written(self) -> None:
        self._written = True

    def _sync(self, descriptor: int | None) -> None:
        try:
            if descriptor is not None:
                os.fdatasync(descriptor)
        except OSError as error:
            self.error = error

    def _run(self) -> None:
        current = None
        while True:
            try:
                following = self._descriptors.get(timeout=SYNC_S)
            except Empty:
                if self._written:
                    self._written = False
                    self._sync(current)
                continue
            self._sync(current)
            if current is not None:
                with suppress(OSError):
                    os.close(current)
            if (current := following) is None:
                return
            self._sync(current)

    def close(self) -> None:
        self._descriptors.put(None)
        self._thread.join()

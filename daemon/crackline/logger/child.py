"""Finds or starts the logger process for one survey."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crackline.bus import Sender
from crackline.errors import CracklineError

EXIT_PATIENCE_S = 10


@contextmanager
def logger_for(survey: Path, socket: Path | None = None) -> Iterator[Sender]:
    """Connect to the logger at `socket` or, without one, start a logger."""
    if socket:
        if not socket.is_socket():
            raise CracklineError(f"no logger listens at {socket}; start `crackline log` first")
        with closing(Sender(socket, socket.exists)) as sender:
            yield sender
        return
    with tempfile.TemporaryDirectory(prefix="crackline-") as private:
        socket = Path(private) / "logger"
        options = [f"--survey={survey.absolute()}", f"--socket={socket}", f"--parent={os.getpid()}"]
        # A session of its own keeps Ctrl-C from it until the last frames are committed.
        # An empty working folder keeps the user's own files off its import path.
        process = subprocess.Popen(
            [sys.executable, "-m", "crackline", "log", *options],
            start_new_session=True,
            cwd=private,
        )
        try:
            with closing(Sender(socket, lambda: process.poll() is None)) as sender:
                yield sender
        finally:
            process.terminate()
            try:
                process.wait(EXIT_PATIENCE_S)
            except subprocess.TimeoutExpired:
                process.kill()

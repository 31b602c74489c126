"""An installation that cannot be written to, as in a container."""

import os
import subprocess
import sys

LOOP = """
from crackline_kernels.compiled import compiled

@compiled
def doubled(number):
    return 2 * number
"""


def run_a_loop(folder, home):
    (folder / "loop.py").write_text(LOOP)
    (folder / "__pycache__").touch()  # Not even root can write into a file.
    unset = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.run(
        [sys.executable, "-c", "import loop; print(loop.doubled(21))"],
        cwd=folder,
        env=unset | {"HOME": str(home), "XDG_CACHE_HOME": str(home)},
        capture_output=True,
        text=True,
    )


def test_loops_are_compiled_though_they_can_be_kept_nowhere(tmp_path):
    result = run_a_loop(tmp_path, home=os.devnull)
    assert result.stdout == "42\n", result.stderr


def test_they_are_kept_in_a_home_if_there_is_one(tmp_path):
    assert run_a_loop(tmp_path, home=tmp_path / "home").stdout == "42\n"
    assert any((tmp_path / "home").rglob("loop.doubled*"))

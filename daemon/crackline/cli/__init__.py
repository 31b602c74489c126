"""The command line: the only part that reads the configuration and wires the others together.

Commands import what they need when they run, so that `--help` and the logger start quickly.
"""

import logging
import sys

import typer

from crackline.cli import calibrate, delivering, detect, drive, fitting, surveys, vehicle
from crackline.errors import CracklineError

app = typer.Typer(
    help="Finds pavement cracks in line-scan imagery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    drive.demo,
    detect.detect,
    drive.replay,
    vehicle.run,
    vehicle.doctor,
    surveys.status,
    delivering.export,
    delivering.compare,
    surveys.log,
    fitting.evaluate,
    drive.bench,
    fitting.train,
):
    app.command()(command)
app.add_typer(calibrate.app, name="calibrate")


def main() -> None:
    logging.basicConfig(format="crackline: %(message)s")
    try:
        app(prog_name="crackline")
    except CracklineError as error:
        sys.exit(f"crackline: {error}")
    except OSError as error:
        sys.exit(f"crackline: {error.filename}: {error.strerror}" if error.filename else str(error))

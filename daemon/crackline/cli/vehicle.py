"""`crackline run` and `crackline doctor`."""

import json
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from threading import Event, Timer
from typing import Annotated

import typer

from crackline.cli.common import (
    ConfigOption,
    JsonOption,
    NewSurveyOption,
    configure,
    new_survey_folder,
    number,
    stop_on_signal,
)
from crackline.cli.surveys import print_summary
from crackline.errors import CracklineError

DOCTOR_FILE = "doctor.json"


def run(
    survey: NewSurveyOption = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="Stop after this long, not only on Ctrl-C.")
    ] = None,
    socket: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Use the `crackline log` that listens here.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Survey the road from the camera, until Ctrl-C or SIGTERM."""
    from crackline.calibration import Calibration
    from crackline.cli.surveying import surveyor
    from crackline.clock import Clock
    from crackline.gnss.receiver import Receiver
    from crackline.sources.camera.pylon import PylonCamera
    from crackline.sources.camera.source import CameraSource

    settings, clock, stop = configure(config), Clock(), Event()
    camera, calibration = settings.camera, Calibration.load(settings.calibration)
    timer = Timer(0 if seconds is None else number(seconds, 0.1, 1e6, "--seconds"), stop.set)
    timer.daemon = True
    camera.require_a_choice()
    if camera.trigger == "gnss" and not settings.gnss.source:
        raise CracklineError("camera.trigger is gnss, so gnss.source must be set")
    if socket and not survey:
        raise CracklineError("--socket needs --survey, the folder that the logger was given")
    survey = survey or new_survey_folder(settings.surveys, "survey")
    doctor = settings.surveys / DOCTOR_FILE
    with (
        surveyor(survey, settings, calibration, socket) as crew,
        Receiver(settings.gnss, clock) as gnss,
    ):
        crew.doctor_json = doctor.read_text() if doctor.exists() else None
        source = CameraSource(
            lambda: PylonCamera(camera),
            camera,
            calibration.converter,
            crew.scale.along_mm,
            gnss,
            clock,
            stop,
        )
        with closing(source):
            stop_on_signal(stop)
            if seconds is not None:
                timer.start()
            typer.echo(f"Surveying into {survey} from {source.description}.", err=True)
            figures = crew.drive(source, source.items(), 0, settings.recording.enabled, live=True)
        crew.end(complete=True)
    if not print_summary(survey, as_json, figures).distance_m:
        raise CracklineError("no road was scanned; if the vehicle moved, run `crackline doctor`")


def doctor(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Check that the vehicle is fit to survey. The next survey stores the results."""
    from crackline.doctor import examine
    from crackline.sources.camera.pylon import PylonCamera

    settings = configure(config)
    settings.surveys.mkdir(parents=True, exist_ok=True)
    checks = []
    for check in examine(settings, lambda: PylonCamera(settings.camera)):
        checks.append(check)
        if not as_json:
            print(check.text(), flush=True)
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    report = json.dumps({"checked_utc": now, "checks": [vars(check) for check in checks]})
    (settings.surveys / DOCTOR_FILE).write_text(report)
    if as_json:
        print(report)
    if failed := [check.name for check in checks if check.verdict == "fail"]:
        raise CracklineError(f"not fit to survey: {', '.join(failed)}")

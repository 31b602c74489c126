"""What the daemon does for an operator who has parked: the set-up view, and the morning check."""

import time
from concurrent.futures import Future
from contextlib import closing
from threading import Event

from crackline.cabin.console import Console
from crackline.cabin.optical import set_up_picture
from crackline.cli.crew import Crew
from crackline.config import Config
from crackline.doctor import examine, save_report
from crackline.sources.camera.parked import run_free
from crackline.sources.camera.pylon import PylonCamera

PICTURE_S = 0.2


def show_camera(crew: Crew, console: Console, answer: Future[str], quit: Event) -> None:
    """Run the camera free until any other order comes."""
    camera, shown_s = crew.config.camera, 0.0
    with (
        closing(run_free(PylonCamera(camera), camera)) as buffers,
        crew.watchdog.watching("station") as progressed,
    ):
        for pixels in buffers:
            progressed()
            if not answer.done():
                console.mode = "set_up"
                answer.set_result("The camera is running free.")
            if quit.is_set() or not console.orders.empty():
                return
            if len(pixels) and time.monotonic() - shown_s > PICTURE_S:
                shown_s = time.monotonic()
                console.publisher.publish(set_up_picture(pixels, crew.scale, camera.target_grey))


def check_vehicle(config: Config, console: Console, answer: Future[str], quit: Event) -> None:
    console.mode, console.checks, checks = "examining", [], []
    answer.set_result("The vehicle check is running.")
    for check in examine(config, console.gnss):
        checks.append(check)
        console.checks.append(vars(check))
        if quit.is_set():
            return
    save_report(config.surveys, checks)

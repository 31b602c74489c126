"""The surveys that can be reviewed. A name from the page is looked up, and never made a path."""

import logging
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from crackline.core.errors import CracklineError, encodable
from crackline.core.folders import is_held, name_of
from crackline.core.road import Route
from crackline.core.terminal import counted
from crackline.redrives.already_driven import Driven, driven_ahead, ends_m_of
from crackline.redrives.route_progress import ListProgress, progress_of
from crackline.routes.listed_lanes import RouteList
from crackline.routes.route_list import FILE_NAME, import_list, imported_list, usable_list
from crackline.survey.database import FILE_NAME as DATABASE
from crackline.survey.database import SPOOL_FOLDER, folder_of, reading, surveys_in
from crackline.survey.rating_settings import RatingSettings
from crackline.survey.reader import along_mm_of, route_of, span_of, started_of


def check_readable(surveys: list[Path]) -> None:
    for survey in surveys:
        try:
            with reading(survey):
                pass
        except CracklineError as error:
            if not (folder_of(survey) / DATABASE).exists():  # A slip in typing, not damage.
                raise
            logging.warning("%s. It is listed, and the others can be reviewed.", error)


class Archive:
    """It is `at_a_desk` if the monitor was started for the sake of its `others`."""

    def __init__(self, parent: Path | None, others: list[Path], rating: RatingSettings) -> None:
        self._parent, self._others = parent, list(map(folder_of, others))
        self._rating, self.at_a_desk = rating, bool(parent and others)
        self._named: dict[str, Path] = {}

    def _folders(self) -> dict[str, Path]:
        inside = surveys_in(self._parent) if self._parent else []
        named: dict[str, Path] = {}
        for folder in dict.fromkeys(p.resolve() for p in (*self._others, *inside)):
            name = name_of(folder)
            while name in named:
                name += "'"
            named[name] = folder
        self._named = named
        return named

    def folder(self, name: str) -> Path:
        if folder := self._named.get(name) or self._folders().get(name):
            return folder
        raise CracklineError(f"there is no survey called {name}")

    def routes(self, survey: Path) -> RouteList:
        return imported_list(survey.parent, self._parent)

    def progress(self) -> ListProgress:
        return progress_of(imported_list(self._parent), self._folders().values(), self._rating)

    def driven_ahead(self, route: Route) -> Driven | None:
        return driven_ahead(
            route, self._folders().values(), self._rating, usable_list(self._parent)
        )

    def list_changed_ns(self) -> int | None:
        with suppress(OSError):
            return (self._parent / FILE_NAME).stat().st_ctime_ns if self._parent else None
        return None

    def import_routes(self, name: str, data: bytes, unit: str | None) -> list[str]:
        """Return what to tell the operator: what was imported, and then any warnings."""
        warnings: list[str] = []
        if not self._parent:
            raise CracklineError("a replay's monitor keeps no route list")
        with NamedTemporaryFile() as file:

            def for_the_page(text: str) -> str:
                return text.replace(file.name, name).replace("--unit", "the choice of unit")

            file.write(data)
            file.flush()
            try:
                lanes = import_list(Path(file.name), self._parent, unit, warnings.append)
            except CracklineError as error:
                raise CracklineError(for_the_page(str(error))) from error
        imported = f"Imported {name}, which lists {counted(len(lanes), 'lane')}."
        return [imported, *map(for_the_page, warnings)]

    def listing(self) -> list[dict[str, object]]:
        """Return the newest first. One that is unreadable is listed too, with its `problem`."""
        rows, given = [], {folder.resolve() for folder in self._others}
        for name, folder in self._folders().items():
            row: dict[str, object] = {"name": name, "started_utc": "", "route": None}
            row["given"] = folder in given
            try:
                row |= self._about(folder)
            except (CracklineError, OSError, TypeError, ValueError) as error:  # It is unchecked.
                row["problem"] = encodable(str(error))
            rows.append(row)
        return sorted(rows, key=lambda row: str(row["started_utc"]), reverse=True)

    def _about(self, folder: Path) -> dict[str, object]:
        routes = usable_list(folder.parent, self._parent)
        with reading(folder, check=False) as database:
            return {
                "started_utc": started_of(database).started_utc,
                "distance_m": len(span_of(database)) * along_mm_of(database) / 1000,
                "route": route_of(database),
                "ends_m": ends_m_of(database, self._rating, routes),
                "busy": is_held(folder / SPOOL_FOLDER),
            }

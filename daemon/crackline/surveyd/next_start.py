"""Where a survey starts if nobody gives its chainage, and whether that road is done already."""

from contextlib import suppress
from dataclasses import replace

from crackline.config import Config, stored_config
from crackline.core.errors import CracklineError
from crackline.core.road import Route
from crackline.redrives.already_driven import Driven, driven_ahead, ends_m_of
from crackline.routes.listed_lanes import lane_key
from crackline.routes.route_list import usable_list
from crackline.survey.database import reading, surveys_in
from crackline.survey.reader import route_of, started_of


def where_left(route: Route, config: Config, either_way: bool) -> Route:
    """Return a lane from where its latest survey ended.

    It is returned as given if it has no name or no survey, or if the `route` setting names it and
    has been changed since. With `either_way`, it takes on that survey's sense of chainage.
    """
    routes, lane, left = usable_list(config.surveys), lane_key(route), list[tuple[str, Route]]()
    for survey in surveys_in(config.surveys) if route.name else ():
        with (
            suppress(CracklineError, OSError, TypeError, ValueError),
            reading(survey, check=False) as database,
        ):
            theirs, started = route_of(database), started_of(database)
            if (
                lane_key(theirs) != lane
                or not (either_way or theirs.rising == route.rising)
                or (started.simulated and not config.camera.emulator)
            ):
                continue
            _, end_m = ends_m_of(database, config.rating, routes)
            was = stored_config(started.settings_json).route
            set_anew = lane_key(was) == lane == lane_key(config.route) and was != config.route
            going_on = replace(route, rising=theirs.rising).starting_at(end_m)
            left.append((started.started_utc, route if set_anew else going_on))
    return max(reversed(left), key=lambda each: each[0])[1] if left else route


def already_driven(route: Route, config: Config) -> Driven | None:
    surveys = config.surveys
    return driven_ahead(route, surveys_in(surveys), config.rating, usable_list(surveys))

"""Sorts surveys into the lanes that they are runs of."""

from collections import defaultdict
from itertools import permutations
from pathlib import Path

from crackline.errors import CracklineError
from crackline.rating.listed import fits, lane_key
from crackline.rating.run import has_road
from crackline.road import Route
from crackline.survey.database import reading
from crackline.survey.reader import route_of, started_of


def group_by_lane(surveys: list[Path]) -> tuple[list[list[Path]], list[str]]:
    """Return each lane's surveys, in order of name, and warnings."""
    lanes = defaultdict(list)
    warnings, first_of = [], dict[tuple[str, ...], tuple[Path, Route, bool]]()
    distinct = list({survey.resolve(): survey for survey in surveys}.values())
    for survey in distinct:
        with reading(survey) as database:
            if not has_road(database):
                warnings.append(f"{survey} has no road in it yet")
                continue
            route, simulated = route_of(database), started_of(database).simulated
        own = (survey, route, simulated)
        first, first_route, first_simulated = first_of.setdefault(lane_key(route), own)
        both = f"{first} and {survey} are both {route.title}"
        if route.name and simulated != first_simulated:
            raise CracklineError(f"{both}, but one is simulated; leave that one out")
        if route.name and route.direction and route.rising != first_route.rising:
            raise CracklineError(
                f"{both}, but chainage rises in one and falls in the other; "
                "put that right with `crackline edit`"
            )
        if not route.name and len(distinct) > 1:
            warnings.append(f"{survey} has no route name, so no other run can stand in for it")
        alone = "" if route.name else str(survey)
        lanes[lane_key(route), not route.rising, alone].append(survey)
    if not lanes:
        raise CracklineError("; ".join(warnings))
    named = [(survey, route) for survey, route, _ in first_of.values() if route.name]
    warnings += [
        f"{vague} has no direction or no lane, so it is delivered apart from {other}, which is "
        f"{route.title}. If they are one lane, put that right with `crackline edit`"
        for (vague, keyed), (other, route) in permutations(named, 2)
        if not (keyed.direction and keyed.lane) and fits(keyed, route)
    ]
    return [lanes[key] for key in sorted(lanes)], warnings

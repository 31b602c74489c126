"""Corrections and a reviewer's edits: their effect, their log, and what they outlast."""

import json
import sqlite3
from contextlib import closing

import msgspec
import numpy as np
import pytest

from crackline.core.errors import CracklineError
from crackline.core.road import Gap, Route
from crackline.messaging.logger_messages import FrameResult
from crackline.monitor.review import Review
from crackline.monitor.review_edits import Amendment, amend
from crackline.review.edit_history import history_of
from crackline.review.quality_sample import draw_sample, quality_of
from crackline.survey.database import reading
from crackline.survey.editing import editing, record, redo, undo
from crackline.survey.edits import (
    AddEvent,
    CheckSection,
    Exclude,
    MoveEvent,
    RemoveEvent,
    SetFactor,
    SetRoute,
)
from crackline.survey.rating_settings import RatingSettings
from crackline.survey.reader import summarise
from crackline.survey.rejections import draw_crack, reject_area, set_rejected, set_type
from crackline.survey.spool import Spool
from crackline.survey.writer import SurveyWriter
from support.helpers import as_format, crackline, crackline_json, query
from support.made_surveys import (
    assert_same,
    crack,
    cracks_of,
    exported,
    make_survey,
    opened,
    packed,
    rows_of,
    straight_track,
)

ACQUIRED = ("survey", "route", "frames", "gaps", "fragments", "events", "stamps", "fixes")
FALSE, TRUE, PATCH = crack((1, 2), (1, 14)), crack((3, 2), (3, 6)), crack((2, 21), (2.5, 21))


def summary_of(survey):
    with reading(survey) as database:
        return summarise(database)


def make_edits(survey, *edits):
    with editing(survey) as database:
        for edit in edits:
            record(database, edit)


def crack_at(survey, start_m, length_m):
    rows = query(survey, "SELECT id, start_m, length_m FROM cracks")
    return next(n for n, *sizes in rows if sizes == pytest.approx([start_m, length_m], abs=0.01))


def inspect_again(survey, cracks):
    """Replace what was detected, as another model would."""
    with closing(SurveyWriter(survey)) as writer:
        writer._database.executescript(
            "DELETE FROM fragments; UPDATE frames SET state = 'pending';"
            "UPDATE survey SET model_sha256 = 'another'"
        )
        for first, lines in query(survey, "SELECT first_line, lines FROM frames"):
            writer.add_frame(FrameResult(first, lines, [], packed(cracks, first, first + lines)))
        unended = summary_of(survey)
        writer.end("complete")
    assert summary_of(survey) == unended


def test_corrections_give_the_faultless_run_and_change_nothing_that_was_acquired(tmp_path):
    def driven(name, factor, route, events):
        cracks = [crack((1, 5), (1.2, 25)), crack((2.4, 33), (3.4, 34)), crack((1, 44), (3, 44))]
        return make_survey(
            tmp_path / name,
            50 / factor,
            [[line / (1, factor, 1) for line in lines] for lines in cracks],
            events=[(at_m / factor, kind) for at_m, kind in events],
            markings=[(x, y / factor) for y in range(0, 50_000, 500) for x in (300, 3800)],
            route=route,
        )

    events = [(10, "rail_crossing"), (20, "wet_start"), (25, "wet_end")]
    right = driven("right", 1, Route("B 7", "West", "2", 900, False), events)
    events = [(15, "rail_crossing"), (20, "wet_start"), (40, "bridge_end")]
    wrong = driven("wrong", 1.25, Route("B 1", "East", "1", 0), events)
    before = summary_of(wrong), [query(wrong, f"SELECT * FROM {table}") for table in ACQUIRED]

    route = ("--route", "B 7", "--direction", "West", "--lane", 2, "--chainage", 900, "--falling")
    crackline("edit", wrong, *route, "--factor", 1.25, "--note", "=typed wrongly")
    changes = ("--move", "rail_crossing", 880, 890, "--close", "wet", "0.875km")
    crackline("edit", wrong, *changes, "--remove", "bridge_end", 860)
    out = exported(wrong)
    assert_same(out, exported(right), within=0.011)
    status, expected = crackline_json("status", wrong), summary_of(right)
    assert (status["distance_m"], status["crack_length_m"]) == (50, expected.crack_length_m)
    assert status["route"] == vars(expected.route)
    assert crackline_json("compare", right, wrong)["change_percent"] == pytest.approx(0, abs=0.1)
    assert rows_of(out / "edits.csv")[0]["note"] == "'=typed wrongly"
    assert [query(wrong, f"SELECT * FROM {table}") for table in ACQUIRED] == before[1]

    crackline("edit", wrong, "--undo", 2)
    with editing(wrong) as database:
        assert [undo(database, None) for _ in range(4)] == [5, 4, 3, 1]
    assert summary_of(wrong) == before[0]
    listed = crackline("edit", wrong).stdout
    assert (listed.count("UNDONE"), "never closed" in listed) == (5, True)


def test_a_factor_leaves_each_crack_where_it_is_on_the_earth(tmp_path):
    survey = make_survey(tmp_path / "s", 100, [crack((1, 80), (1, 82))], track=straight_track)
    (before,) = rows_of(exported(survey) / "cracks.csv")
    make_edits(survey, SetFactor(1.02))
    (after,) = rows_of(exported(survey) / "cracks.csv")
    assert (after["start_m"], after["longitude"]) == (81.6, before["longitude"])


def test_an_excluded_stretch_is_missing_data_wherever_the_chainage_goes(tmp_path):
    survey, other = (make_survey(tmp_path / n, 30, [FALSE], route=Route("A")) for n in "st")
    crackline("edit", survey, "--exclude", 30, 10, "--note", "gravel")
    assert crackline_json("compare", other, survey)["compared_m"] == 10
    make_edits(survey, SetRoute(start_m=500))
    out = exported(survey)
    assert [(r["not_rated_because"], r["lane_crack_m"]) for r in rows_of(out / "sections.csv")] == [
        (None, 8),
        ("excluded", None),
        ("excluded", None),
    ]
    (stretch,) = rows_of(out / "stretches.csv")
    assert tuple(stretch.values())[:7] == ("excluded", 510, 530, 20, 1, 1, "gravel")
    assert summary_of(survey).excluded_m == 20


@pytest.fixture
def survey(tmp_path):
    events = [(5, "wet_start"), (8, "wet_end")]
    return make_survey(tmp_path / "s", 30, [FALSE, TRUE, PATCH], events=events)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (SetFactor(float("nan")), "from 0.5 to 2"),
        (SetRoute(name="x" * 201), "200 characters"),
        (SetRoute(name="\udcff"), "not valid Unicode"),
        (Exclude(5, 5), "empty"),
        (AddEvent("wet_end", 9000), "no wet stretch is open"),
        (AddEvent("Wet!", 9000), "small letters"),
        (AddEvent("note", 30_001), "not on this survey"),
        (MoveEvent("wet_start", 5000, 9000), "past another start or end"),
        (RemoveEvent("note", 5000), "no note there"),
    ],
)
def test_a_bad_edit_is_refused_with_those_beside_it(survey, edit, cause):
    with pytest.raises(CracklineError, match=cause):
        make_edits(survey, Exclude(0, 10), edit)
    assert query(survey, "SELECT * FROM edits") == []


def test_the_page_cannot_add_a_stretch_as_a_point(survey):
    asked = {"type": "correct", "edits": [{"type": "add_event", "kind": "wet", "line": 9000}]}
    with pytest.raises(CracklineError, match="wet is a stretch: add wet start"):
        amend(survey, msgspec.convert(asked, Amendment), RatingSettings(), ())


@pytest.mark.parametrize("kind", ["roadwork_start", "referance_post", "note_start", "culvert"])
def test_an_event_that_would_do_nothing_is_refused(survey, kind):
    asked = {"type": "correct", "edits": [{"type": "add_event", "kind": kind, "line": 9000}]}
    with pytest.raises(CracklineError, match=r"no kind of event; they are .*roadworks start"):
        amend(survey, msgspec.convert(asked, Amendment), RatingSettings(), ())


def test_a_crew_s_own_kind_of_event_may_be_added(survey, tmp_path):
    add, keys = ["--add", "culvert", 9], [{"key": "c", "kind": "culvert", "stretch": False}]
    assert "culvert is no kind of event" in crackline("edit", survey, *add, code=1).stderr
    (config := tmp_path / "config.yaml").write_text(settings := json.dumps({"event_keys": keys}))
    crackline("edit", survey, *add, "--config", config)
    crackline("edit", make_survey(tmp_path / "own", 10, settings_json=settings), *add)


def test_the_command_names_what_it_cannot_do(survey, tmp_path):
    assert "from 0.000 to 30.000" in crackline("edit", survey, "--exclude", 1, 99, code=1).stderr
    assert "not a survey" in crackline("edit", tmp_path, "--lane", 1, code=1).stderr
    assert not (tmp_path / "survey.sqlite").exists()
    with closing(Spool(survey)):
        assert "still being surveyed" in crackline("edit", survey, "--lane", 1, code=1).stderr
    assert "wet is a stretch" in crackline("edit", survey, "--add", "wet", 9, code=1).stderr
    make_edits(survey, MoveEvent("wet_end", 8000, 9000), MoveEvent("wet_end", 9000, 9500))
    assert "undo that first" in crackline("edit", survey, "--undo", 1, code=1).stderr
    make_edits(survey, AddEvent("reference_post", 100, "forgotten"))
    assert "not applied: it is not a chainage" in crackline("edit", survey).stdout


def test_a_reviewer_s_edits_hold_for_another_model_s_cracks(survey):
    set_rejected(survey, crack_at(survey, 2, 12), True)
    set_type(survey, crack_at(survey, 2, 4), "other")
    reject_area(survey, np.array([(1900, 19_000), (2400, 22_000)]))
    draw_crack(survey, np.array([(500, 18_000), (500, 23_000)]), 7)
    draw_crack(survey, np.array([(500, 27_000), (3500, 27_000)]), 2)
    expected = [("other", 4, 0), ("longitudinal", 5, 0), ("transverse", 3, 0)]
    assert cracks_of(survey) == expected
    summary = summary_of(survey)
    assert (summary.cracks, summary.crack_length_m) == (3, 12)
    assert (summary.rejected_cracks, summary.drawn_cracks) == (2, 2)

    # It numbers them otherwise, traces them 3 mm aside, and finds one of those that were drawn.
    found = [crack((0.5, 27.01), (3.5, 27.01)), PATCH, TRUE, FALSE]
    inspect_again(survey, [[line + (3, 0, 0) for line in lines] for lines in found])
    assert cracks_of(survey) == expected
    assert summary_of(survey).drawn_cracks == 1

    set_rejected(
        survey, query(survey, "SELECT crack_id FROM fragments WHERE piece = 1")[0][0], False
    )
    set_rejected(survey, crack_at(survey, 18, 5), True)
    with editing(survey) as database:
        undo(database, 1)
        undo(database, 2)
    assert [length_m for _, length_m, _ in cracks_of(survey)] == [4, 12, 0.5, 3]


def test_a_drawing_adds_only_what_is_not_there_yet(survey):
    with pytest.raises(CracklineError, match="a crack already"):
        draw_crack(survey, np.array([(3010, 3000), (2990, 5000)]), 3)
    draw_crack(survey, np.array([(3000, 4000), (3000, 7000)]), 3)
    draw_crack(survey, np.array([(0, 10_000), (2000, 10_000)]), 3)  # Across one, between frames.
    assert summary_of(survey).crack_length_m == pytest.approx(16.5 + 0.97 + 2, abs=0.011)


def actions(survey):
    with opened(survey) as run:
        return [entry.action for entry in history_of(run) if not entry.undone_utc]


def test_undo_and_redo_follow_what_was_last_done(survey):
    set_rejected(survey, crack_at(survey, 2, 12), True)
    draw_crack(survey, np.array([(500, 18_000), (500, 23_000)]), 7)
    set_type(survey, crack_at(survey, 18, 5), "other")
    set_rejected(survey, crack_at(survey, 18, 5), True)
    assert "Erased a drawing" in crackline("edit", survey, "--undo", "last").stdout
    assert ("other", 5, 0) in cracks_of(survey)
    crackline("edit", survey, "--redo", "last")
    with editing(survey) as database:
        with pytest.raises(CracklineError, match="undo that first"), database:
            undo(database, 2)
        turns = [undo(database, 1), undo(database, None), redo(database, None)]
        turns += [redo(database, None), undo(database, None)]
    assert turns == [1, 4, 4, 1, 1]
    draw_crack(survey, np.array([(500, 18_000), (500, 23_000)]), 7)
    assert ("longitudinal", 5, 0) in cracks_of(survey)
    with pytest.raises(CracklineError, match="no edit to redo"), editing(survey) as database:
        redo(database, None)


def test_restoring_a_crack_leaves_an_area_rejected_or_says_that_it_does_not(survey):
    false = crack_at(survey, 2, 12)
    reject_area(survey, np.array([(900, 9900), (1100, 15_000)]))
    with reading(survey) as database:
        facts = Review(survey, database, RatingSettings(), ()).facts({"id": str(false)})
    assert (facts.size, facts.rejected_size) == (8, 4)
    for rejected in (True, True, False):
        set_rejected(survey, false, rejected)
    assert summary_of(survey).crack_length_m == 12.5
    with pytest.raises(CracklineError, match="no detected crack"):
        reject_area(survey, np.array([(900, 9900), (1100, 15_000)]))
    set_rejected(survey, false, False)
    assert (summary_of(survey).crack_length_m, len(actions(survey))) == (16.5, 4)
    assert actions(survey)[0] == "Rejected an area, less the crack that edit 4 restored"


def test_a_drawing_counts_only_on_inspected_road(tmp_path):
    frames = {1: {"state": "pending", "recorded": True}}
    survey = make_survey(tmp_path / "s", 20, gaps=[Gap(4000, 2000, "black")], frames=frames)
    for first_mm in (4100, 12_000):
        with pytest.raises(CracklineError, match="in a gap or on road that is not inspected"):
            draw_crack(survey, np.array([(500, first_mm), (500, first_mm + 1000)]), 3)
    draw_crack(survey, np.array([(500, 3000), (500, 12_000)]), 3)
    assert summary_of(survey).crack_length_m == 5


def test_a_form_that_is_sent_twice_is_saved_once(survey):
    edits = [
        {"type": "exclude", "first_line": 0, "stop_line": 900},
        {"type": "add_event", "kind": "rail_crossing", "line": 50},
        {"type": "route", "lane": "2"},
        {"type": "factor", "factor": 1.1},
    ]
    amendment = msgspec.convert({"type": "correct", "edits": edits * 2}, Amendment)
    amend(survey, amendment, RatingSettings(), ())
    assert (len(actions(survey)), actions(survey)[1]) == (4, "Added rail crossing")


def test_the_command_says_what_a_post_did(survey):
    said = crackline("edit", survey, "--add", "reference_post", 10, "--note", "0.03").stdout
    assert "it moves the whole survey by +20.0 m" in said
    assert "starting chainage is not used" in crackline("edit", survey, "--chainage", 5).stdout


def test_a_larger_sample_keeps_its_checked_sections_after_chainage_is_corrected(tmp_path):
    survey = make_survey(tmp_path / "s", 200)
    with opened(survey) as run:
        few = draw_sample(run, 3, 1)
    make_edits(survey, few, CheckSection(*few.sections[0]), SetRoute(start_m=3))
    with opened(survey) as run:
        more = draw_sample(run, 8, 1)
    make_edits(survey, more)
    with opened(survey) as run:
        quality = quality_of(run)
    edges = [line for *lines, _ in quality.sections for line in lines]
    assert (more.sections[:3], quality.checked) == (few.sections, 1)
    assert (len(edges), sorted(edges)) == (16, edges)


def test_stepping_and_going_keep_to_the_order_of_the_road(tmp_path):
    cracks = [crack((1, y_m), (1, y_m + 0.5)) for y_m in (7, 1, 4, 25)]
    survey = make_survey(tmp_path / "s", 30, cracks, route=Route(start_m=12_000))
    with reading(survey) as database:
        review = Review(survey, database, RatingSettings(), ())
        for typed in ("12005", "12,005", "12 005 m", "12.005", "12,005 km", "km 12.005", "12+005"):
            assert review.place({"at": typed}) == pytest.approx(5000)
        found, starts = review.step({"line": "3000"}), []
        while found:
            starts.append(found.start_line)
            found = review.step({"id": str(found.id)})
        assert starts == [4000, 7000, 25_000]
        assert review.step({"line": "20000", "back": ""}).start_line == 7000


def test_a_crack_that_is_typed_as_pattern_has_an_area(tmp_path):
    survey = make_survey(tmp_path / "s", 10, [crack((1, 1), (2, 1), (2, 3), (1, 3))])
    set_type(survey, 0, "pattern")
    assert cracks_of(survey) == [("pattern", 4, pytest.approx(2, abs=0.01))]


def test_a_sample_is_seeded_includes_sound_road_and_gives_precision_and_recall(tmp_path):
    gaps, cracks = [Gap(40_000, 10_000, "black")], [FALSE, TRUE, crack((2, 52), (2, 58))]
    survey = make_survey(tmp_path / "s", 60, cracks, gaps=gaps)
    with opened(survey) as run:
        few, again, other, sample = (draw_sample(run, *a) for a in ((2, 1), (2, 1), (2, 5), (9, 1)))
    assert few == again
    assert few.sections != other.sections
    assert [first // 1000 for first, _ in sorted(sample.sections)] == [0, 10, 20, 30, 50]
    set_rejected(survey, crack_at(survey, 2, 12), True)
    draw_crack(survey, np.array([(1000, 25_000), (2000, 25_000)]), 3)
    make_edits(survey, sample, CheckSection(0, 10_000), CheckSection(20_000, 30_000))
    with opened(survey) as run:
        quality = quality_of(run)
    assert (quality.precision, quality.recall) == pytest.approx((4 / 12, 4 / 5))
    assert (quality.checked, quality.sound, quality.outdated) == (2, 1, 0)
    inspect_again(survey, cracks)
    report = (exported(survey) / "report.html").read_text()
    for words in ("<td>2 of 5</td>", "33.3%</td><td>80.0%", "against another model"):
        assert words in report


def test_a_survey_of_format_2_is_upgraded_and_its_rejections_become_edits(survey):
    as_format(survey, 2)
    with closing(sqlite3.connect(survey / "survey.sqlite")) as database, database:
        database.execute("INSERT INTO rejections SELECT id, '2027' FROM fragments WHERE piece != 1")
    crackline("recover", survey)
    assert [(r["action"], r["start_m"]) for r in rows_of(exported(survey) / "edits.csv")] == [
        ("Rejected a crack", 2),
        ("Rejected a crack", 21),
    ]
    inspect_again(survey, [PATCH, TRUE, FALSE])
    assert (summary_of(survey).crack_length_m, query(survey, "PRAGMA user_version")) == (4, [(4,)])
    with editing(survey) as database:
        undo(database, 2)
    assert summary_of(survey).crack_length_m == 4.5

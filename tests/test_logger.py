"""The logger as a process, on a real socket."""

import stat
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from crackline import messages
from crackline.bus import Sender
from crackline.errors import CracklineError
from crackline.messages import FrameResult, SurveyEnded
from helpers import STARTED, background, crackline, crackline_json, wait_until

FRAME = FrameResult(0, 2000, [], [], b"", 0, 0)


@pytest.fixture
def logger():
    with tempfile.TemporaryDirectory() as folder:  # Short enough for a socket's path.
        survey = Path(folder)
        with background("log", "--survey", survey) as process:
            wait_until((survey / "logger.sock").exists)
            with closing(Sender(survey / "logger.sock", lambda: process.poll() is None)) as sender:
                yield survey, process, sender


def test_it_logs_one_survey_and_exits(logger):
    survey, process, sender = logger
    assert not (survey / "logger.sock").stat().st_mode & stat.S_IRWXO
    for message in (STARTED, FRAME, SurveyEnded("complete")):
        sender.send(message)
    sender.wait()
    assert process.wait(30) == 0
    assert [path.name for path in survey.iterdir()] == ["survey.sqlite"]
    assert crackline_json("status", survey)["inspected_m"] == 2


def test_what_was_acknowledged_survives_a_kill_and_the_sender_is_told(logger):
    survey, process, sender = logger
    sender.send(STARTED)
    sender.send(FRAME)
    sender.wait()
    process.kill()
    process.wait()
    sender.send(SurveyEnded("complete"))
    with pytest.raises(CracklineError, match="the logger exited"):
        sender.wait()
    status = crackline_json("status", survey)
    assert (status["inspected_m"], status["outcome"]) == (2, "open")


def test_bad_messages_are_refused_and_it_carries_on(logger):
    survey, _, sender = logger
    refusals = {
        b"junk": "malformed",
        msgspec.msgpack.encode({"version": 2}): "version 2",
        messages.encode(1, FRAME): "expects survey_started",
    }
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(f"ipc://{survey}/logger.sock")
        for data, cause in refusals.items():
            socket.send(data)
            assert cause in messages.decode(socket.recv()).body.error
    sender.send(STARTED)
    sender.wait()
    assert crackline_json("status", survey)["frames"] == 0


def test_a_file_in_the_socket_s_place_is_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    result = crackline("log", "--survey", tmp_path, "--socket", tmp_path / "notes", code=1)
    assert "notes exists" in result.stderr
    assert (tmp_path / "notes").read_text() == "mine"


@given(st.integers(0, 80), st.binary(min_size=1, max_size=4))
def test_a_damaged_message_decodes_or_is_refused(at, junk):
    data = messages.encode(1, STARTED)
    try:
        assert messages.decode(data[:at] + junk + data[at + len(junk) :]).version == 1
    except messages.MessageError:
        return

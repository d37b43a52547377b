"""The pipes between the command and its child processes."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from tabwright.core.child import Child


def child_that(code, **options):
    script = f"import os, pathlib, time\nfrom tabwright.core.child import Parent\n{code}"
    return closing(Child([sys.executable, "-c", script], **options))


def test_what_a_child_prints_is_no_message():
    with child_that("parent = Parent(); print('noise'); parent.send(echo=parent.requests.get())") as child:
        child.send({"name": "Zoë"})
        assert list(child.messages()) == [{"echo": {"name": "Zoë"}}]
        assert child.status == 0


def test_a_child_that_fails_leaves_its_last_error():
    with child_that("parent = Parent(); time.sleep(0.1); raise MemoryError('no room')", keeps_errors=True) as child:
        assert child.receive() is None
        assert child.last_error == "MemoryError: no room"


def test_a_child_that_died_within_a_message_stays_ended():
    with child_that("os.write(1, b'{\"half\":'); os._exit(11)") as child:
        assert child.receive() is None
        child.send({})
        assert child.receive() is None
        assert child.status == 11


def test_waiting_for_a_silent_child_has_a_deadline():
    with child_that("time.sleep(600)") as child, pytest.raises(TimeoutError):
        child.receive(0.01)


def test_a_busy_child_cleans_up_and_ends_when_its_input_closes():
    with child_that("Parent(clean_up=pathlib.Path('cleaned').touch); time.sleep(600)") as child:
        child.stop()
    assert Path("cleaned").exists()

"""Runs that are killed, starved or refused, against a scripted server."""

import os
import random
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest
from shops import ORDER, collection, knowing, labelled, number_in, order, slip
from support import Raw, cli, command, query, read_jsonl, shared_prefect

import tabwright
from tabwright.llm.hosted import retries

COUNT, IN_FLIGHT = 120, 4


@pytest.fixture
def arguments(server):
    server.answer(record=knowing)
    source = collection("in.jsonl", {number: slip(number) for number in range(COUNT)})
    flags = ["--no-learn", "--no-memory", "--rounds", 0, "--concurrency", IN_FLIGHT, *server.flags]
    return ["extract", source, "--schema", f"{labelled('orders', {})}/schema.json", *flags]


@pytest.fixture
def run(arguments, server, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.02)
    settings = server.settings | {"learn": False, "memory": False, "rounds": 0, "concurrency": IN_FLIGHT}
    return lambda **more: tabwright.extract("in.jsonl", schema=ORDER, **settings | more)


def whole_documents():
    """How many are stored. Each must have its whole record and its evidence, once."""
    if not Path("tabwright.duckdb").exists() or not tabwright.status()["schema"]:
        return 0
    lines = read_jsonl(*tabwright.export(format="jsonl", out="out.jsonl"))
    orders = [order(int(line["id"])) for line in lines]
    assert [line["record"] for line in lines] == orders
    assert query("SELECT count(*) FROM _cells") == [(sum(4 + len(o["packers"]) + 2 * len(o["lines"]) for o in orders),)]
    assert query("SELECT count(*) FROM record") == [(len(lines),)]
    return len(lines)


def test_a_run_that_is_killed_at_random_points_loses_and_doubles_nothing(arguments, server, pytestconfig):
    chance, kills, since_start = random.Random(7), 0, 0
    server.answer(record=lambda question: time.sleep(0.02) or knowing(question))

    def finish():
        assert cli(*arguments).returncode == 0
        assert whole_documents() == COUNT
        # Only a call that was under way is sent again.
        assert len(server.requests) <= COUNT + IN_FLIGHT * since_start
        assert [path.name for path in Path().glob("*.replies*")] == []

    while kills < pytestconfig.getoption("kills"):
        last_request = len(server.requests) + chance.randint(1, COUNT // 2)
        # Some die while they start, and some just as the database appears.
        kind, deadline = chance.choice(["request"] * 4 + ["time", "file"]), time.monotonic() + chance.uniform(0.3, 4)
        with psutil.Popen(command(*arguments), env=os.environ | shared_prefect(), stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and len(server.requests) < last_request:
                if (kind == "time" and time.monotonic() > deadline) or (kind == "file" and any(Path().glob("*.wal"))):
                    break
                time.sleep(0.002)
            children = process.children(recursive=True) if process.poll() is None else None
            if children is not None:
                process.send_signal(chance.choice([signal.SIGKILL] * 3 + [signal.SIGINT, signal.SIGTERM]))
                kills, since_start = kills + 1, since_start + 1
            process.wait(60)
        assert not psutil.wait_procs(children or [], timeout=10)[1]
        if whole_documents() == COUNT:
            finish()
            Path("tabwright.duckdb").unlink()
            server.requests.clear()
            since_start = 0
    finish()


def test_a_full_disk_stops_the_run_and_the_next_finishes(arguments, server, run):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    variables = os.environ | shared_prefect()
    stopped = subprocess.run(command(*arguments), env=variables, preexec_fn=small_disk, capture_output=True, text=True)
    assert (stopped.returncode, "tabwright.duckdb" in stopped.stderr, "Traceback" in stopped.stderr) == (1, True, False)
    assert whole_documents() < COUNT
    run()
    assert whole_documents() == COUNT and len(server.requests) <= COUNT + IN_FLIGHT


def test_results_can_be_read_during_a_run_and_a_second_run_is_told_who_writes(arguments, server, run):
    release = threading.Event()
    server.answer(record=lambda question: (number_in(question) < 100 or release.wait(120)) and knowing(question))
    with subprocess.Popen(command(*arguments), env=os.environ | shared_prefect()) as process:
        try:
            while process.poll() is None and not whole_documents_so_far():
                time.sleep(0.3)
            assert tabwright.status()["last_run"]["state"] == "running"
            with pytest.raises(tabwright.TabwrightError, match=f"Another run .process {process.pid} on"):
                run()
        finally:
            release.set()
    assert (process.returncode, whole_documents()) == (0, COUNT)


def whole_documents_so_far():
    return Path("tabwright.duckdb").exists() and tabwright.status()["documents"]["done"]


@pytest.mark.parametrize("cap", [{"max_tokens": 600}, {"max_cost": 0.04, "prompt_price": 100}])
def test_a_cap_stops_the_run_with_all_that_was_paid_for_stored(run, server, cap):
    with pytest.raises(tabwright.TabwrightError, match="has reached --max-"):
        run(**cap)
    assert 40 <= whole_documents() == len(server.requests) <= 40 + IN_FLIGHT
    run()
    assert whole_documents() == len(server.requests) == COUNT


def test_a_cost_cap_without_a_price_is_refused(run):
    with pytest.raises(tabwright.UsageError, match="needs the price"):
        run(max_cost=1)


def test_an_outage_pauses_the_run_and_fails_no_document(run, server):
    probes = []

    def reply(question):
        probes.extend([1] * (question.prompt == "Reply with OK."))
        if len(server.requests) > 30 and len(probes) < 4:
            return Raw("down", status=503)
        return served(question) if question.system else Raw("OK")

    served, server.script = server.script, reply
    assert (run().done, whole_documents()) == (COUNT, COUNT)


def test_an_outage_that_lasts_stops_the_run(run, server, monkeypatch):
    monkeypatch.setattr(retries, "UNPROVEN_PATIENCE_SECONDS", 0.2)
    server.script = lambda question: Raw("down", status=503)
    with pytest.raises(tabwright.TabwrightError, match="has been down"):
        run()
    assert tabwright.status()["documents"]["failed"] == 0


def test_requests_in_flight_shrink_to_what_the_server_takes(run, server):
    room, served = threading.Semaphore(6), server.script

    def reply(question):
        if not room.acquire(blocking=False):
            return Raw("slow down", status=429)
        time.sleep(0.05)
        room.release()
        return served(question)

    server.script = reply
    assert run(concurrency=32).done == COUNT
    assert len(server.requests) < 1.6 * COUNT


def test_a_text_that_overflows_the_context_is_split(run, server):
    collection("in.jsonl", {1: slip(1) + "\n" + "Please keep this slip. " * 200})
    served = server.script

    def reply(question):
        if len(question.text) > 3000:
            return Raw("This model's maximum context length is 900 tokens", status=400)
        return served(question) if " R1" in question.text else Raw('{"record": {}}')

    server.script = reply
    assert (run().done, whole_documents()) == (1, 1)

"""What a rerun does and leaves, against a scripted server."""

import os
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer
from reruns import failing
from support import INTEGER, SCORES, TEXT, Raw, query, reading, record, table, unsliced_cells, write_jsonl

import tabwright
from tabwright.readers import collection

pytestmark = pytest.mark.usefixtures("no_prefect")


@pytest.fixture
def run(server, monkeypatch):
    monkeypatch.setattr("tabwright.readers.listing.SETTLED_NANOSECONDS", 0)
    server.answer(record=reading)
    return lambda sources="in", **more: tabwright.extract(sources, **{"schema": SCORES, **server.settings, **more})


def files(folder="in", **texts):
    Path(folder).mkdir(exist_ok=True)
    for name, text in texts.items():
        Path(folder, f"{name}.txt").write_text(text)


def scores():
    return dict(query("SELECT _document, score FROM record"))


def test_an_unchanged_file_is_not_even_opened(run, monkeypatch):
    files(a="Ada scored 1", b="Ben scored 2")
    write_jsonl("in/more.jsonl", [{"id": "c", "text": "Cy scored 3"}, {"id": "d", "text": "Di scored 4"}])
    run()
    before = os.stat("in/b.txt")
    files(b="Ben scored 5")
    os.utime("in/b.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    opened, read = set(), collection.documents_in
    monkeypatch.setattr(collection, "documents_in", lambda *own: opened.add(own[1]) or read(*own))
    result = run()
    assert (opened, result.skipped, result.done) == ({"in/b.txt"}, 3, 1)
    assert scores() == {"in/a.txt": 1, "in/b.txt": 5, "c": 3, "d": 4}


def test_identical_content_is_extracted_once_even_when_files_swap_it(run):
    files(a="Ada scored 1", b="Ben scored 2", c="Ada scored 1")
    first = run()
    files(a="Ben scored 2", b="Ada scored 1", d="Ben scored 2")
    second = run()
    assert (first.done, first.model_calls, second.done, second.model_calls) == (3, 2, 3, 0)
    assert scores() == {"in/a.txt": 2, "in/b.txt": 1, "in/c.txt": 1, "in/d.txt": 2}
    assert (query("SELECT count(*) FROM _cells"), unsliced_cells()) == ([(8,)], [])


def test_a_copy_of_a_document_that_fails_is_accounted_for(run, server):
    server.answer(record=Raw("nonsense"))
    files(a="Ada scored 1", b="Ada scored 1")
    assert failing(run).failed == 2
    server.answer(record=reading)
    assert run(retry_failed=True).done == 2


def test_prune_removes_only_what_is_gone_from_the_folders_given(run):
    files(a="Ada scored 1", b="Ben scored 2")
    files("other", c="Cy scored 3")
    rows = [{"id": name, "text": f"{name} scored 4"} for name in ("kept", "moved", "dropped")]
    write_jsonl("in/rows.jsonl", rows)
    run(["in", "other"])
    for gone in ("in/b.txt", "other/c.txt"):
        Path(gone).unlink()
    write_jsonl("in/rows.jsonl", rows[:1])
    write_jsonl("in/later.jsonl", rows[1:2])
    assert (run().pruned, len(scores())) == (0, 6)
    assert run("in/*.jsonl", prune=True).pruned == 2
    assert set(scores()) == {"in/a.txt", "other/c.txt", "kept", "moved"}
    assert query("SELECT count(DISTINCT document) FROM _cells") == [(4,)]


def test_prune_spares_the_rows_of_a_file_with_a_broken_line(run):
    write_jsonl("in/rows.jsonl", [{"id": "a", "text": "Ada scored 1"}])
    run()
    Path("in/rows.jsonl").write_text('{"id": "a", "text": "Ada sco')
    assert (failing(run, prune=True).pruned, scores()) == (0, {"a": 1})


def test_a_new_column_is_extracted_alone(run, server):
    files(a="Ada scored 1 in Hull. Ben (7) was keeper, Cy (9) captain.")
    players = [{"player": "Ben", "shirt": 7, "role": "keeper"}, {"player": "Cy", "shirt": 9, "role": "captain"}]
    server.answer(record={"name": "Ada", "score": 1, "team": players})
    run(schema=record(name=TEXT, score=INTEGER, team=table("player", player=TEXT, shirt=INTEGER)), rounds=0)
    server.answer(record={"name": "Ben", "city": "Hull", "team": players[::-1]})
    team = table("player", player=TEXT, shirt=INTEGER, role=TEXT)
    assert run(schema=record(name=TEXT, score=INTEGER, city=TEXT, team=team), rounds=0).model_calls == 1
    asked = server.requests[-1]["messages"][-1]["content"].split("Text:")[0]
    assert "city" in asked and "role" in asked and "score" not in asked and "shirt" not in asked
    assert query("SELECT name, score, city FROM record") == [("Ada", 1, "Hull")]
    assert query("SELECT player, shirt, role FROM team") == [("Ben", 7, "keeper"), ("Cy", 9, "captain")]
    assert (query("SELECT count(*) FROM _cells"), unsliced_cells()) == ([(9,)], [])


def test_a_document_that_the_model_cannot_read_is_not_paid_for_every_night(run, server):
    files(a="Ada scored 1")
    server.answer(record=Raw("nonsense"))
    failing(run)
    server.answer(record=reading)
    again = failing(run)
    assert (again.failed, again.model_calls) == (1, 0)
    assert run(retry_failed=True).done == 1


def test_a_dry_run_estimates_what_is_pending_and_changes_nothing(run, server):
    files(a="Ada scored 1", b="Ben scored 2. " + "It rained. " * 3000)
    prices = {"prompt_price": 2, "reply_price": 8}
    both = run(dry_run=True, **prices)
    assert (both.pending, server.requests, Path("tabwright.duckdb").exists()) == (2, [], False)
    assert both.cost == pytest.approx((2 * both.prompt_tokens + 8 * both.reply_tokens) / 1e6, rel=0.01)
    run("in/a.txt")
    one = run(dry_run=True)
    assert (one.pending, one.skipped, one.cost, query("SELECT count(*) FROM _runs")) == (1, 1, None, [(1,)])
    assert 33_000 / 5 < one.prompt_tokens < both.prompt_tokens


def test_sources_and_exports_may_lie_in_s3(run, monkeypatch):
    s3 = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    s3.start()
    own = {"ENDPOINT_URL": "http://{}:{}".format(*s3.get_host_and_port()), "DEFAULT_REGION": "us-east-1"}
    for name, value in (
        own | {"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b", "EC2_METADATA_DISABLED": "true"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    try:
        client = boto3.client("s3")
        client.create_bucket(Bucket="pile")
        for key, text in {"in/a.txt": "Ada scored 1", "in/ü b.txt": "Ben scored 2", "in2/c.txt": "Cy scored 3"}.items():
            client.put_object(Bucket="pile", Key=key, Body=text)
        run("s3://pile/in")
        assert scores() == {"s3://pile/in/a.txt": 1, "s3://pile/in/ü b.txt": 2}
        client.delete_object(Bucket="pile", Key="in/a.txt")
        again = run("s3://pile/in/*.txt", prune=True)
        assert (again.skipped, again.pruned, again.model_calls) == (1, 1, 0)
        assert tabwright.export(format="csv", out="s3://pile/out") == ["s3://pile/out/record.csv"]
        assert "Ben,2" in client.get_object(Bucket="pile", Key="out/record.csv")["Body"].read().decode()
        with pytest.raises(tabwright.TabwrightError, match="s3://nowhere/in"):
            run("s3://nowhere/in")
    finally:
        s3.stop()

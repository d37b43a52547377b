"""An audit of stored cells, and the export that rests on it. The person is played from a known truth."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
from stored import invoice, store
from support import cli, query, read_jsonl

import tabwright
from tabwright import TabwrightError, UsageError
from tabwright.core.settings import load_settings
from tabwright.flows.reports import audit_rows
from tabwright.review.decisions import Decision
from tabwright.review.service import ReviewService

SURE, UNSURE = {"always": 1}, {"always": 1, "no evidence": 1}


def rated(number, signals=SURE):
    """An invoice whose vendor is misread if it has the signals of an unsure one."""
    document, extraction = invoice(f"d{number}", "Acme" if signals == SURE else "Misread", "10.00")
    for row in extraction.root.walk():
        row.cells = {
            name: replace(cell, signals=signals if name == "vendor" else SURE) for name, cell in row.cells.items()
        }
    return document, extraction


@pytest.fixture
def service():
    """Of 300 values, the 30 unsure ones are wrong."""
    store(*(rated(number, UNSURE if number < 30 else SURE) for number in range(100)))
    with closing(ReviewService(load_settings())) as own:
        yield own


def decide(service, entry, action=None):
    place = [entry[part] for part in ("document", "table", "row", "column")]
    action = action or (
        "no_row_missing" if not entry["table"] else "correct" if entry["value"] == "Misread" else "accept"
    )
    service.decide(Decision(*place, action, "Acme" * (action == "correct"), entry["value"]))


def work_through(service, count):
    while count and (entries := service.listed("audit")["rows"][:count]):
        for entry in entries:
            decide(service, entry)
        count -= len(entries)


def audit():
    return tabwright.status()["audit"]


def test_an_audit_estimates_precision_and_recall_and_backs_an_export(service):
    service.begin_audit(20)
    work_through(service, 20)
    with pytest.raises(TabwrightError, match=r"about \d+ more checks: tabwright review --audit (\d+)\.") as refusal:
        tabwright.export(format="jsonl", out="kept.jsonl", precision=0.93)
    needed = int(str(refusal.value).split()[-1].rstrip("."))
    service.begin_audit(needed + 5)
    work_through(service, needed + 5)
    found = audit()
    for measure in ("precision", "recall"):
        assert found[measure]["low"] < 0.9 < found[measure]["high"]
        assert found[measure]["mean"] == pytest.approx(0.9, abs=0.03)
    by_column = {own["column"]: own["precision"]["mean"] for own in found["columns"]}
    assert by_column == {"vendor": pytest.approx(0.7, abs=0.1), "total": 1, "item": 1}
    assert [row["column"] for row in audit_rows(found)] == [None, "vendor", "total", "item"]
    assert "record.vendor" in cli("status").stdout

    done = cli("export", "--format", "jsonl", "--out", "kept.jsonl", "--precision", 0.93, "--json")
    vendors = [line["record"]["vendor"] for line in read_jsonl("kept.jsonl")]
    [(still_wrong,)] = query("SELECT count(*) FROM record WHERE vendor = 'Misread'")
    assert (set(vendors), vendors.count(None)) == ({"Acme", None}, still_wrong)
    assert (json.loads(done.stdout)["kept"], json.loads(done.stdout)["values"]) == (300 - still_wrong, 300)


def test_a_half_done_audit_goes_on_and_counts_only_checks_made_in_turn(service):
    service.begin_audit(40)
    drawn = service.listed("audit")["rows"]
    work_through(service, 4)
    before = audit()
    for entry in service.listed("queue")["rows"]:  # The queue begins with the errors, some of which the audit has too.
        if entry["value"] == "Misread":
            decide(service, entry)
    service.begin_audit(40)
    assert audit()["checked"] > before["checked"] == 4
    assert audit()["values_checked"] <= before["values_checked"] + 1
    assert service.listed("audit")["rows"] == [entry for entry in drawn[4:] if entry["value"] != "Misread"]
    work_through(service, 40)
    assert audit()["precision"]["mean"] == pytest.approx(0.9, abs=0.04)


def test_undo_reopens_a_check_and_a_removed_row_is_an_error(service):
    service.begin_audit(9)
    line = next(entry for entry in service.listed("audit")["rows"] if entry["table"] == "lines")
    outcome = f"SELECT outcome FROM _audit WHERE document = '{line['document']}' AND table_name = 'lines'"
    decide(service, line, "remove_row")
    assert query(outcome) == [("unstated",)]
    service.undo()
    assert query(outcome) == [(None,)]


def test_a_run_makes_an_audit_stale(service):
    service.begin_audit(10)
    work_through(service, 5)
    before = audit()
    store(rated(7))
    assert audit() == before | {"stale": True}
    assert service.listed("audit")["total"] == 0
    assert "The audit is stale" in service.audit()[-1]
    with pytest.raises(TabwrightError, match="changed the tables since the audit"):
        tabwright.export(to="copy.sqlite", precision=0.5)
    service.begin_audit(10)
    [(decided,)] = query("SELECT count(*) FROM _cells WHERE producer = 'person'")
    assert (audit()["stale"], audit()["checked"], audit()["values"]) == (False, 0, 300 - decided)


def test_a_seed_gives_its_own_sample(service):
    samples = []
    for seed in (1, 2, 1):
        service.begin_audit(10, seed)
        samples.append(service.listed("audit")["rows"])
    assert samples[0] == samples[2] != samples[1]


def test_what_cannot_be_audited_or_promised_is_refused_in_a_sentence():
    store()
    done = cli("review", "--audit", 5)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "There is nothing to audit" in done.stderr
    assert "from 1 to 10,000" in cli("review", "--audit", 0).stderr
    for precision in (0, 1, 98, float("nan")):
        with pytest.raises(UsageError, match="between 0 and 1"):
            tabwright.export(format="csv", out="tables", precision=precision)
    with pytest.raises(TabwrightError, match="needs an audit"):
        tabwright.export(format="csv", out="tables", precision=0.9)

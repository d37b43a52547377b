"""Decisions of a review, and what later runs and exports make of them, against a scripted server."""

import os
import subprocess
import threading
from contextlib import closing

import pytest
from shops import ORDER, collection, knowing, labelled, number_in, order, slip
from support import INTEGER, TEXT, command, query, read_jsonl, record, shared_prefect, table

import tabwright
from tabwright.core.conventions import conventions_of
from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import load_settings
from tabwright.review.decisions import Decision, StaleError
from tabwright.review.places import Place
from tabwright.review.service import ReviewService
from tabwright.review.typing_in import checked_value

pytestmark = pytest.mark.usefixtures("no_prefect")
MATCH = record(town=TEXT, team=table("player", player=TEXT, goals=INTEGER), cards=table(colour=TEXT, minute=INTEGER))
REPORT = "In Hull, near Leeds, Ada scored 3, Ben 5 and Cy 7 or 8. A red card came at 40, and a red one at 40 again."
ADA, BEN, CY = ({"player": name, "goals": goals} for name, goals in (("Ada", 3), ("Ben", 5), ("Cy", 7)))
RED = {"colour": "red", "minute": 40}


@pytest.fixture
def run(server):
    runs = iter(range(1, 20))

    def extract(text=REPORT, schema=MATCH, again=True, **reply):
        """Each run has another model, so that no earlier reply is given again."""
        server.answer(record={"town": "Leeds", "team": [ADA, BEN], "cards": [RED]} | reply)
        own = server.settings | {"model": f"openai/model-{next(runs) if again else 1}", "rounds": 0, "memory": False}
        return tabwright.extract(collection("in.jsonl", {"a": text}), schema=schema, **own)

    return extract


def reviewing():
    return closing(ReviewService(load_settings()))


def decide(own, action, table, row=None, column=None, value="", document="a"):
    seen = own.details(Place(document, table, row, column))["value"]
    return own.decide(Decision(document, table, row, column, action, value, seen))


def stored():
    [line] = read_jsonl(*tabwright.export(format="jsonl", out="out.jsonl"))
    return line["record"]


def everything():
    return [query(f"FROM {name} ORDER BY ALL") for name in ("record", "team", "cards", "_cells")]


def edit(own):
    decide(own, "correct", "record", 0, "town", "Hull")
    decide(own, "remove_row", "team", 0, "goals")
    decide(own, "clear", "team", 1, "goals")
    row = decide(own, "add_row", "team").row
    decide(own, "correct", "team", row, "player", "Cy")
    decide(own, "correct", "team", row, "goals", "8")
    decide(own, "accept", "cards", 0, "minute")
    return {"town": "Hull", "team": [BEN | {"goals": None}, CY | {"goals": 8}], "cards": [RED]}


def test_decisions_are_stored_with_their_evidence_and_undone_to_the_last_byte(run):
    run()
    before = everything()
    with reviewing() as own:
        assert edit(own) == stored()
        by_hand = "SELECT value, raw, confidence FROM _cells WHERE producer = 'person' AND fault IS NULL ORDER BY 1"
        assert query(by_hand) == [("40", "40", 1), ("8", None, 1), ("Cy", None, 1), ("Hull", None, 1)]
        own.decide(Decision("a", action="accept_document"))
        assert own.listed("queue")["total"] == 0
        for _ in range(8):
            own.undo()
        with pytest.raises(tabwright.UsageError, match="nothing to undo"):
            own.undo()
    assert everything() == before
    assert query("SELECT count(*), count(undone) FROM _corrections") == [(9, 9)]


@pytest.mark.parametrize("team", [[ADA, BEN], [BEN], [ADA, BEN, CY], [CY, BEN, ADA]])
def test_a_later_run_overwrites_no_decision_wherever_its_rows_are(run, team):
    run()
    with reviewing() as own:
        wanted = edit(own)
        wanted["team"] = wanted["team"][:: -1 if team[0] is CY else 1]  # Rows are in the order of the reply.
        for _ in range(2):
            assert run(team=team).done == 1
            assert stored() == wanted
        assert own.listed("flagged")["total"] == 0
        for _ in range(7):
            own.undo()
    assert stored() == {"town": "Leeds", "team": team, "cards": [RED]}


def test_a_row_that_a_later_run_misses_keeps_what_was_vouched_for(run):
    run()
    with reviewing() as own:
        decide(own, "accept", "team", 0, "goals")
    run(team=[BEN])
    assert stored()["team"] == [BEN, ADA]


def test_the_removal_of_a_double_never_takes_the_last_row(run):
    run(cards=[RED, RED])
    with reviewing() as own:
        decide(own, "remove_row", "cards", 1, "minute")
    for cards in ([RED, RED], [RED], [RED, RED]):
        run(cards=cards)
        assert stored()["cards"] == [RED]


def test_a_new_column_leaves_the_decisions_standing(run):
    run()
    with reviewing() as own:
        wanted = edit(own)
    assert run(schema=record(**MATCH["properties"], near=TEXT), again=False, near="Leeds").done == 1
    assert stored() == wanted | {"near": "Leeds"}


def test_on_a_changed_document_no_decision_applies_and_those_that_differ_wait(run):
    run()
    with reviewing() as own:
        wanted = edit(own)
    run("In York, Cy scored 8 and Ada 3.", town="York", team=[CY | {"goals": 8}, ADA], cards=[])
    assert stored() == {"town": "York", "team": [CY | {"goals": 8}, ADA], "cards": []}
    assert query("SELECT action, table_name, row_index >= 0 FROM _corrections WHERE flagged ORDER BY id") == [
        ("correct", "record", True),
        ("remove_row", "team", True),
        ("accept", "cards", False),
    ]
    run()
    assert (stored(), tabwright.status()["waiting_decisions"]) == (wanted, 0)


def test_a_decision_on_a_value_that_a_run_has_replaced_is_refused(run):
    run()
    run(town="Hull")
    with reviewing() as own, pytest.raises(StaleError):
        own.decide(Decision("a", "record", 0, "town", "accept", seen="Leeds"))


def test_a_review_during_a_run_loses_neither_sides_writes(server):
    flags = ["--schema", f"{labelled('orders', {})}/schema.json", "--no-learn", "--no-memory", *server.flags]
    source, begun = collection("in.jsonl", {number: slip(number) for number in range(150)}), threading.Event()
    server.answer(record=knowing)
    tabwright.extract(source, schema=ORDER, rounds=0, learn=False, memory=False, **server.settings)
    server.answer(record=lambda question: begun.set() or knowing(question) | {"seller": f"R{number_in(question)}"})
    arguments, corrected = command("extract", source, "--rounds", 0, "--instructions", "Look again.", *flags), 0
    with reviewing() as own, subprocess.Popen(arguments, env=os.environ | shared_prefect()) as process:
        assert begun.wait(120)
        while process.poll() is None and corrected < 150:
            decide(own, "correct", "record", 0, "buyer", "By hand", str(149 - corrected))
            corrected += 1
    assert process.returncode == 0 and corrected > 1
    assert query("SELECT buyer, seller FROM record ORDER BY _document::INT") == [
        ("By hand" if number >= 150 - corrected else order(number)["buyer"], f"R{number}") for number in range(150)
    ]


def test_reviewed_documents_become_a_dataset(server, word_vectors):
    server.answer(record=lambda question: knowing(question) | {"buyer": "Harbour Supplies"})
    source = collection("in.jsonl", {number: slip(number) for number in range(13)})
    tabwright.extract(source, schema=ORDER, rounds=0, **server.settings)
    with pytest.raises(tabwright.UsageError, match="no document whose every value is reviewed"):
        tabwright.export(format="dataset", out="mine")
    with reviewing() as own:
        for number in range(13):
            decide(own, "correct", "record", 0, "buyer", order(number)["buyer"], str(number))
            own.decide(Decision(str(number), action="accept_document"))
        own.undo()
    tabwright.export(format="dataset", out="mine")
    lines = read_jsonl("mine/train.jsonl") + read_jsonl("mine/test.jsonl")
    assert {line["id"]: line["record"] for line in lines} == {str(number): order(number) for number in range(12)}
    tabwright.learn("mine", out="p", target_precision=0.8)
    assert (
        tabwright.eval("mine", program="p", **server.settings)["f1"] > tabwright.eval("mine", **server.settings)["f1"]
    )
    with pytest.raises(tabwright.UsageError, match="holds other files"):
        tabwright.export(format="dataset", out="p")

    collection("in.jsonl", {20: slip(20)})
    tabwright.extract(source, schema=ORDER, rounds=0, **server.settings)
    assert query("SELECT column_name, calibrated FROM _cells WHERE document = '20' AND confidence < 0.5") == [
        ("buyer", True)
    ]


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (INTEGER, " 1 250 ", "1250"),
        (INTEGER, "-4", "-4"),
        (INTEGER, "2,5", "whole number"),
        (INTEGER, "12 or so", "not a number"),
        (INTEGER, "9" * 30, "more digits"),
        (INTEGER | {"maximum": 5}, "6", "breaks the maximum"),
        ({"type": "number"}, "1.250,5", "1250.5"),
        ({"type": "number", "x-type": "money"}, "12,50 €", "12.5"),
        ({"type": "string", "format": "date"}, "03.04.2027", "2027-04-03"),
        ({"type": "string", "format": "date"}, "31.02.2027", "not one date"),
        ({"type": "boolean"}, "No", "false"),
        ({"enum": ["Low", "High"]}, "high", "High"),
        ({"enum": ["Low", "High"]}, "medium", "takes Low, High"),
        (TEXT | {"pattern": r"^\d+$"}, "x1", "does not match"),
    ],
)
def test_a_typed_value_is_read_for_its_column_or_refused_with_the_cause(kind, typed, value):
    [column] = parse_schema(record(field=kind)).root.columns
    if " " in value:
        with pytest.raises(tabwright.UsageError, match=value):
            checked_value(column, typed, conventions_of("de_DE"))
    else:
        assert checked_value(column, typed, conventions_of("de_DE")) == value

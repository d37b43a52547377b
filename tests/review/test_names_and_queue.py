"""One name for one thing, and what else the queue puts before a person. The model is scripted."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support import SCORES, TEXT, ScriptedEngine, answering, query, record, unsure

import tabwright
from tabwright.core.settings import load_settings
from tabwright.learned.names import matched
from tabwright.llm.gateway import Gateway
from tabwright.review.decisions import Decision
from tabwright.review.service import ReviewService


@pytest.fixture
def extract(server):
    server.answer(record=lambda question: {"vendor": question.text.split(" sent")[0]})

    def run(names, canonical=True):
        rows = [{"id": at, "text": f"{name} sent bill {at}"} for at, name in enumerate(names)]
        schema = record(vendor=TEXT | {"x-canonical": canonical})
        return tabwright.extract(rows, schema=schema, rounds=0, memory=False, **server.settings)

    return run


def canonical(result):
    return [own["vendor_canonical"] for own in result.records()]


@pytest.mark.parametrize(
    ("names", "are_one"),
    [
        (("ACME Corp.", "Acme Corporation", "ACME"), True),
        (("Birch & Sons Ltd", "Birch and Sons Limited"), True),
        (("I.B.M.", "IBM"), True),
        (("Müller GmbH", "Muller GmbH"), True),
        (("Moe, Ida", "Ida Moe"), True),
        (("Austria", "Australia"), False),
        (("Phone 13", "Phone 14"), False),
        (("Phone 13", "Phone 13 Pro"), False),
        (("Bank", "Bank of Hull", "Bank of York"), False),
        (("Meier GmbH", "Müller GmbH"), False),
        (("C", "C++"), False),
    ],
)
def test_which_names_are_one(names, are_one):
    assert len({match.name for match in matched(Counter(names)).values()}) == (1 if are_one else len(names))


def test_spellings_get_one_name_that_later_documents_do_not_change(extract, server):
    names = ["ACME Corp.", "Acme Corporation", "ACME", "Birch"]
    assert canonical(extract(names)) == ["Acme Corporation"] * 3 + ["Birch"]
    assert "canonical" not in str(server.requests)
    assert canonical(extract([*names, "Birch Works"]))[3:] == ["Birch", "Birch"]


def test_a_doubtful_match_with_the_users_list_is_queued_and_its_decision_is_kept(extract):
    Path("vendors.csv").write_text("Our vendors;\n\nZeta;Town\nAcme Corporation;Hull\nAustralia;Perth\n")
    names = ["ACME", "Austria", "Austria", "Zeta"]
    result = extract(names, "vendors.csv")
    assert canonical(result) == ["Acme Corporation", None, None, None]
    with closing(ReviewService(load_settings())) as review:
        first = review.listed("queue", 0)["rows"][0]
        assert (first["column"], first["note"]) == ("vendor_canonical", "it may be Australia")
        review.decide(Decision(first["document"], "record", 0, "vendor_canonical", "accept"))
    assert canonical(result)[1:3] == ["Australia"] * 2
    assert canonical(extract([*names, "Austria"], "vendors.csv"))[-1] == "Australia"
    with pytest.raises(tabwright.UsageError, match=r"names for 'vendor' in gone\.csv cannot be read"):
        extract(names, "gone.csv")


def test_the_queue_has_doubtful_blanks_and_puts_cells_like_a_corrected_one_first(monkeypatch):
    def reply(question):
        return unsure(
            {"record": {"name": question.text[:3], "score": None}}, null=0.6 if "Cyd" in question.text else 0.999
        )

    engine = ScriptedEngine(answering(record=reply))
    monkeypatch.setattr("tabwright.flows.runtime.open_gateway", lambda settings, note: Gateway(engine, settings))
    rows = [{"id": at, "text": text} for at, text in enumerate(["Ada won", "Bob won", "Ada lost", "Cyd has 3"])]
    tabwright.extract(rows, schema=SCORES, rounds=0, memory=False)
    with closing(ReviewService(load_settings())) as review:

        def queue():
            return [(own["document"], own["column"]) for own in review.listed("queue", 0)["rows"]]

        assert (queue()[0], len(queue()), review.listed("withheld", 0)["total"]) == (("3", "score"), 5, 0)
        review.decide(Decision("0", "record", 0, "name", "correct", "Ida", "Ada"))
        assert queue()[:2] == [("2", "name"), ("3", "score")]
        review.decide(Decision("3", action="accept_document"))
        assert queue() == [("2", "name"), ("1", "name")]
    assert (query("SELECT count(score) FROM record"), tabwright.status()["withheld"]) == ([(0,)], 0)

"""One name for one thing, and what else the queue puts before a person. The model is scripted."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from support import SCORES, TEXT, ScriptedEngine, answering, query, record, unsure

import tabwright
from tabwright.core.settings import load_settings
from tabwright.extractors.names import matched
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


LIKE_PAIRS = [
    ("Eastern Electric Supply Company", "Western Electric Supply Company"),
    ("Austria Trading", "Australia Trading"),
    ("Maria Garcia", "Mario Garcia"),
    ("Harbour Works Phase I", "Harbour Works Phase II"),
    ("Apple", "Apple Leisure Group"),
    ("Moe, Ida", "Ida Moe"),
    ("Birch & Sons Ltd", "Birch and Sons Limited"),
]


def proposals():
    return dict(query("SELECT document, value FROM _cells WHERE column_name = 'vendor_canonical' AND fault NOT NULL"))


def decide(document, action, *values):
    with closing(ReviewService(load_settings())) as review:
        review.decide(Decision(document, "record", 0, "vendor_canonical", action, *values))


@pytest.mark.parametrize(
    ("names", "are_one"),
    [
        (("ACME Corp.", "Acme Corporation", "ACME", "Acme,Inc", "Acme™"), True),
        (("Birch & Sons Ltd", "Birch&Sons Limited"), True),
        (("I.B.M.", "IBM"), True),
        (("Müller GmbH", "Muller GmbH & Co. KG"), True),
        (("Nestlé S.A.", "NESTLE"), True),
        (("Wisła sp. z o.o.", "Wisła"), True),
        (("Austria", "Australia"), False),
        (("Phone 13", "Phone 14"), False),
        (("Phone 13", "Phone 13 Pro"), False),
        (("Card 7900", "Card 7900 XT"), False),
        (("Unit 1-2", "Unit 12"), False),
        (("Springfield KY", "Springfield KS"), False),
        (("Bank", "Bank of Hull", "Bank of York"), False),
        (("Meier GmbH", "Müller GmbH"), False),
        (("C", "C++", "C#"), False),
        (("Bond A+", "Bond A-"), False),
        (("Company", "Limited"), False),
        *((pair, False) for pair in LIKE_PAIRS),
    ],
)
def test_which_names_are_one(names, are_one):
    assert len({match.name for match in matched(Counter(names)).values()}) == (1 if are_one else len(names))


@pytest.mark.parametrize(("name", "listed"), LIKE_PAIRS)
def test_a_like_name_of_the_users_list_is_only_proposed(name, listed):
    match = matched({name: 1}, [listed])[name]
    assert match.name is None
    assert match.rival == listed


def test_the_legal_form_decides_between_names_of_the_users_list():
    found = matched(Counter(["ACME GMBH", "acme ltd.", "Acme"]), ["Acme Ltd", "Acme GmbH"])
    names = {spelling: match.name for spelling, match in found.items()}
    assert names == {"ACME GMBH": "Acme GmbH", "acme ltd.": "Acme Ltd", "Acme": None}
    assert found["Acme"].rival == "Acme Ltd"


def test_spellings_get_one_name_that_later_documents_do_not_change(extract, server):
    names = ["ACME Corp.", "Acme Corporation", "ACME", "Birch"]
    assert canonical(extract(names)) == ["Acme Corporation"] * 3 + ["Birch"]
    assert "canonical" not in str(server.requests)
    assert canonical(extract([*names, "Birch Ltd"]))[3:] == ["Birch", "Birch"]


def test_a_proposal_waits_through_later_runs_until_a_person_confirms_it(extract):
    names = ["Birch Timber Works", "Birch Timbr Works"]
    extract(names)
    assert canonical(extract([*names, "Zeta"])) == [*names, "Zeta"]
    assert proposals() == {"1": names[0]}
    decide("1", "correct", names[0], names[1])
    assert canonical(extract([*names, "Zeta", "BIRCH TIMBR WORKS Ltd"])) == [names[0], names[0], "Zeta", names[0]]
    assert "3" not in proposals()


def test_a_proposal_that_a_person_turned_down_does_not_come_back(extract):
    names = ["Maria Garcia", "Mario Garcia"]
    extract(names)
    decide("1", "accept", None, names[1])
    assert canonical(extract([*names, "MARIO GARCIA"])) == [*names, "Mario Garcia"]
    assert proposals().keys() <= {"1"}


def test_a_person_can_part_names_that_differ_in_legal_form(extract):
    names = ["Acme Limited", "Acme GmbH"]
    extract(names)
    decide("1", "correct", "Acme GmbH", "Acme Limited")
    assert canonical(extract([*names, "ACME GMBH"])) == [*names, "Acme GmbH"]


def test_the_next_run_undoes_an_earlier_releases_merges_but_not_a_persons(extract):
    names = ["Maria Garcia", "Mario Garcia", "Apple Leisure Group", "Apple"]
    extract(names)
    decide("3", "correct", "Apple Leisure Group", "Apple")
    with duckdb.connect("tabwright.duckdb") as connection:
        connection.execute("UPDATE record SET vendor_canonical = 'Maria Garcia' WHERE _document = '1'")
    assert canonical(extract(names)) == [*names[:3], "Apple Leisure Group"]


def test_a_doubtful_match_with_the_users_list_is_queued_and_its_decision_is_kept(extract):
    Path("vendors.csv").write_text("Our vendors;\n\nZeta;Town\nAcme Corporation;Hull\nAustralia;Perth\n")
    names = ["ACME", "Austria", "Austria", "Zeta"]
    result = extract(names, "vendors.csv")
    assert canonical(result) == ["Acme Corporation", None, None, None]
    with closing(ReviewService(load_settings())) as review:
        first = review.listed("queue")["rows"][0]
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
    monkeypatch.setattr("tabwright.runs.runtime.open_gateway", lambda settings, note: Gateway(engine, settings))
    rows = [{"id": at, "text": text} for at, text in enumerate(["Ada won", "Bob won", "Ada lost", "Cyd has 3"])]
    tabwright.extract(rows, schema=SCORES, rounds=0, memory=False)
    with closing(ReviewService(load_settings())) as review:

        def queue():
            return [(own["document"], own["column"]) for own in review.listed("queue")["rows"]]

        assert sorted(queue()) == [*((name, "name") for name in "0123"), ("3", "score")]
        assert review.listed("withheld")["total"] == 0
        assert queue()[0] == ("3", "score")
        review.decide(Decision("0", "record", 0, "name", "correct", "Ida", "Ada"))
        assert queue()[:2] == [("2", "name"), ("3", "score")]
        review.decide(Decision("3", action="accept_document"))
        assert queue() == [("2", "name"), ("1", "name")]
    assert (query("SELECT count(score) FROM record"), tabwright.status()["withheld"]) == ([(0,)], 0)

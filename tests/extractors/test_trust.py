"""When a learned rule may settle a field without the model."""

import pytest
from shops import order
from support import TEXT, record

from tabwright.core.conventions import Conventions
from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Row
from tabwright.core.json_schema import parse_schema
from tabwright.extractors.learned import Learned
from tabwright.extractors.rules.layouts import LayoutRules, learn_layout, marks_of
from tabwright.extractors.samples import Sample
from tabwright.extractors.tagger.tagging import Tagger
from tabwright.extractors.trust import CONFIDENCE, HeldOut, lower_bound
from tabwright.grounding.indexed import IndexedDocument
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.setup import Setup

SCHEMA = parse_schema(record(buyer=TEXT, permit=TEXT))
ROOT = SCHEMA.root


def note(number, last="Permit:"):
    text = f"Harbour Supplies\nDelivery note\nNumber {number}\nBuyer: {order(number)['buyer']}\n{last}\nThank you"
    return IndexedDocument(Document("d", "d", text), Conventions())


def learned(count, *more):
    samples = [*(Sample(note(number), {"buyer": order(number)["buyer"]}) for number in range(count)), *more]
    own = Learned(layouts=[learn_layout(ROOT, samples, marks_of([sample.indexed for sample in samples]))])
    return Learned.model_validate_json(own.model_dump_json())


def begun(extractors, documents):
    return Pipeline().begin(documents, Setup(SCHEMA, learned=extractors.extractors()))


def left_open(extractors, indexed):
    return {column for _, column in begun(extractors, [indexed])[0].open}


@pytest.mark.parametrize(("count", "expected"), [(8, {"buyer", "permit"}), (31, {"buyer", "permit"}), (32, set())])
def test_a_few_right_values_or_blanks_do_not_show_the_target(count, expected):
    assert left_open(learned(count), note(500)) == expected


@pytest.mark.parametrize("line", ["Permit: 4711", "Permit: XK", "Permit:\nShipped under licence 4711", "Permit: 許可"])
def test_no_value_or_blank_is_trusted_beside_text_that_the_samples_lacked(line):
    assert left_open(learned(40), note(500, line)) == {"buyer", "permit"}


def test_a_line_whose_value_the_rules_missed_is_not_familiar():
    extractors = learned(80, Sample(note(90, "Permit: 12"), {"buyer": order(90)["buyer"], "permit": "12"}))
    assert (left_open(extractors, note(500)), left_open(extractors, note(500, "Permit: 77"))) == (set(), {"permit"})


@pytest.mark.parametrize(
    ("values", "least"),
    [([(1, 99, 1)], 0), ([(1, 20, 0)], None), ([(0.9, 70, 0), (0.7, 9, 1), (0.5, 2, 2)], 0.7), ([(1, 39, 1)], None)],
)
def test_values_are_trusted_down_to_where_their_bound_meets_the_target(values, least):
    assert HeldOut(values=values, confidence=CONFIDENCE).least_sureness(0.95) == least


@pytest.mark.parametrize(("right", "count"), [(32, 32), (65, 66), (5, 10), (0, 8)])
def test_the_bound_is_wilsons(right, count):
    from scipy.stats import binomtest

    interval = binomtest(right, count, alternative="greater").proportion_ci(CONFIDENCE, method="wilson")
    assert lower_bound(right, count) == pytest.approx(interval.low)


def test_an_optional_field_that_is_left_to_the_model_is_no_change_of_layout():
    permits = [Sample(note(n, f"Permit: P{n}"), {"buyer": order(n)["buyer"], "permit": f"P{n}"}) for n in range(40, 80)]
    extractors = learned(40, *permits)
    readings = begun(extractors, [note(number, "Permit:\nUrgent") for number in range(500, 510)])
    assert left_open(extractors, note(1, "Permit: P1")) == set()
    assert ("", "permit") in readings[0].open
    assert list(extractors.lapses(readings)) == []


def test_the_tagger_does_not_get_what_a_new_line_holds_back(monkeypatch):
    def read_buyers(tagger, documents, root):
        return [Row(root, cells={"buyer": Cell("buyer", "Harbour Supplies", producer="tagger")}) for _ in documents]

    monkeypatch.setattr(Tagger, "read", read_buyers)
    extractors = learned(40)
    extractors.tagger = Tagger.model_construct(trust={"": {"buyer": HeldOut(values=[(1, 99, 0)])}})
    assert "buyer" in left_open(extractors, note(500, "Permit:\nThe buyer has changed"))


def test_a_layout_remembers_only_the_latest_kinds_of_line(monkeypatch):
    monkeypatch.setattr("tabwright.extractors.rules.layouts.MOST_KINDS", 2)
    layout = LayoutRules(marks=[])
    for kind in "abac":
        layout.add_scores({kind: {}})
    assert list(layout.doubts) == ["a", "c"]

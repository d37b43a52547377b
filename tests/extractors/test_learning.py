"""Learned rules and the cascade. The model is scripted, so these show control flow and what rules can read."""

import json
import shutil
from pathlib import Path

import pytest
from shops import ORDER, card, collection, knowing, labelled, number_in, order, producers, slip, swapped
from support import TEXT, ChatServer, cli, query, read_jsonl, record, unsliced_cells

import tabwright
from tabwright.core.conventions import Conventions
from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Row
from tabwright.core.json_schema import parse_schema
from tabwright.extractors.audit import agreement
from tabwright.grounding.indexed import IndexedDocument

pytestmark = pytest.mark.usefixtures("no_prefect")


def indexed(text, layout=None):
    return IndexedDocument(Document("d", "d", text, layout=layout), Conventions())


def extract(server, texts, schema=ORDER, **settings):
    settings = server.settings | {"rounds": 0, "memory": False} | settings
    return tabwright.extract(collection("in.jsonl", texts), schema=schema, **settings)


def wrong_records():
    [file] = tabwright.export(format="jsonl", out="out.jsonl")
    return [int(line["id"]) for line in read_jsonl(file) if line["record"] != order(int(line["id"]))]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    texts = {number: (slip if number % 2 else card)(number) for number in range(1000, 1072)}
    tabwright.learn(labelled(folder / "orders", texts), out=folder / "program")
    return folder / "program"


def distrusting(program, field):
    """Return a copy of the program whose rules for this field have shown nothing."""
    copy = shutil.copytree(program, Path("distrusting"))
    saved = json.loads((copy / "learned.json").read_text())
    for layout in saved["layouts"]:
        layout["trust"][""][field] = {}
    (copy / "learned.json").write_text(json.dumps(saved))
    return copy


def test_rules_from_labels_read_both_templates_without_a_model(program, server):
    result = extract(server, {number: (slip if number < 6 else card)(number) for number in range(12)}, program=program)
    assert (wrong_records(), unsliced_cells(), server.requests) == ([], [], [])
    assert (result.without_model, list(result.cells)) == (12, ["rule"])


def test_rules_are_readable_data(program):
    layouts = json.loads((program / "learned.json").read_text())["layouts"]
    assert [{"anchor": "Buyer:"}] in [layout["fields"]["buyer"] for layout in layouts]


def test_eval_takes_the_same_cascade(program, server):
    folder = labelled("orders", {number: slip(number) for number in range(3)})
    result = tabwright.eval(folder, split="train", program=program, **server.settings)
    assert (result["f1"], result["model_calls"]) == (1, 0)


def test_the_model_gets_only_the_fields_that_rules_leave_open(program, server):
    server.answer(record=lambda question: {"buyer": knowing(question)["buyer"], "seller": "Harbour Supplies"})
    extract(server, {1: slip(1)}, program=distrusting(program, "buyer"))
    [request] = server.requests
    assert list(request["response_format"]["json_schema"]["schema"]["properties"]["record"]["properties"]) == ["buyer"]
    assert (wrong_records(), producers()) == ([], {"model": 1, "rule": 1})


def test_the_model_may_fill_an_open_field_with_what_a_rule_read_for_another(program, server):
    server.answer(record={"seller": order(1)["buyer"]})
    extract(server, {1: slip(1)}, program=distrusting(program, "seller"))
    assert query("SELECT buyer, seller FROM record") == [(order(1)["buyer"],) * 2]


def test_the_model_reads_only_the_lines_that_may_give_an_open_field(program, server):
    server.answer(record={"buyer": order(1)["buyer"]})
    extract(server, {1: slip(1)}, program=distrusting(program, "buyer"))
    assert server.requests[0]["messages"][-1]["content"].endswith(f"Text: Reference R1\nBuyer: {order(1)['buyer']}")
    assert (wrong_records(), unsliced_cells()) == ([], [])


def test_a_value_that_the_model_miscopies_does_not_count_against_a_rule(server):
    def miscopying(question):
        return knowing(question) | ({"day": "1999-01-01"} if number_in(question) % 12 == 0 else {})

    server.answer(record=miscopying, option="none")
    assert extract(server, {number: slip(number) for number in range(60)}).without_model == 20


def test_a_value_from_a_rule_must_pass_the_schema(program, server):
    capped = ORDER | {"properties": ORDER["properties"] | {"total": {"type": "number", "maximum": 1}}}
    server.answer(record={"total": None})
    extract(server, {1: slip(1)}, capped, program=program)
    assert (query("SELECT count(*) FROM _cells WHERE column_name = 'total'"), len(server.requests)) == ([(0,)], 1)


def test_a_large_run_learns_from_itself_and_the_next_starts_from_that(server):
    server.answer(record=knowing)
    first = extract(server, {number: slip(number) for number in range(80)})
    assert (wrong_records(), first.done, first.model_calls + first.without_model) == ([], 80, 80 + first.audited)
    assert 40 <= first.model_calls <= 44 and first.calls_saved == first.without_model
    second = extract(server, {number: slip(number) for number in range(90)})
    assert (wrong_records(), second.skipped, second.without_model, second.model_calls) == ([], 80, 10, 0)


@pytest.mark.parametrize(("count", "settings"), [(20, {}), (60, {"learn": False})])
def test_nothing_is_learned_from_a_small_collection_or_when_told_not_to(server, count, settings):
    server.answer(record=knowing)
    assert extract(server, {number: slip(number) for number in range(count)}, **settings).model_calls == count


def test_a_field_that_no_rule_explains_stays_with_the_model(server):
    def either(question):
        own = knowing(question)
        return own | {"buyer": own["buyer" if number_in(question) % 3 else "seller"], "seller": None}

    server.answer(record=either)
    extract(server, {number: slip(number) for number in range(60)}, target_precision=0.8)
    makers = dict(query("SELECT column_name, list(DISTINCT producer ORDER BY producer) FROM _cells GROUP BY 1"))
    assert (makers["buyer"], makers["total"]) == (["model"], ["model", "rule"])


@pytest.mark.parametrize(
    ("changed", "reported"),
    [
        (card, "There is a new layout from 100 on"),
        (lambda number: slip(number, buyer="Ordered by:"), "From 100 on, layout 1 often fails to find buyer"),
    ],
)
def test_a_changed_template_is_reported_and_learned_again(server, monkeypatch, changed, reported):
    monkeypatch.setattr("tabwright.runs.cascade.BLOCK_DOCUMENTS", 100)
    server.answer(record=knowing)
    result = extract(
        server, {number: (slip if number < 100 else changed)(number) for number in range(200)}, target_precision=0.8
    )
    assert (wrong_records(), result.done) == ([], 200)
    assert result.changes[0].startswith(reported) and result.model_calls < 60


def test_a_silent_change_is_traced_to_where_it_began(program, server):
    server.answer(record=knowing)
    texts = {number: slip(number) if number < 63 else swapped(number) for number in range(120)}
    result = extract(server, texts, program=program, target_precision=0.8)
    assert (wrong_records(), result.done) == ([], 120)
    assert "From 63 on" in result.changes[0] and "buyer, seller" in result.changes[0]
    assert result.model_calls < 50


def test_a_model_that_never_agreed_does_not_overrule_labels(program, server):
    server.answer(record=lambda question: knowing(question) | {"buyer": "Harbour Supplies"})
    result = extract(server, {number: slip(number) for number in range(30)}, program=program, audit=0.2)
    assert wrong_records() == []
    assert result.changes[0].endswith(f"on buyer in {result.audited} of {result.audited} checks")


def test_a_stronger_model_gets_what_the_first_could_not_settle(server):
    server.answer(record=lambda q: knowing(q) | ({"total": "Amount due"} if number_in(q) == 1 else {}))
    stronger = ChatServer()
    stronger.answer(record=knowing)
    try:
        result = extract(server, {1: slip(1), 2: slip(2)}, escalate_to="openai/big", escalate_base_url=stronger.url)
    finally:
        stronger.shutdown()
        stronger.server_close()
    assert (wrong_records(), result.cells["stronger model"], result.model_calls) == ([], 1, 3)


def test_the_command_says_what_is_trusted_and_who_made_the_cells(server):
    learned = cli("learn", labelled("orders", {number: slip(number) for number in range(100, 132)}), "--out", "p")
    assert "Layout 1: trusted: buyer 32/32" in learned.stdout, learned.stderr
    source = collection("in.jsonl", {1: slip(1)})
    done = cli("extract", source, "--schema", "orders/schema.json", "--program", "p", *server.flags)
    assert "Cells: 10 by rule\n1 document needed no model" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ('{"format_version": 4}', "has format 4"),
        ('{"layouts": [{}]}', "is damaged: layouts.0.marks"),
        ('{"tagger": {"heads": {"slots": [], "named_by": {}}, "digest": "../x"}}', "is damaged: tagger.digest"),
        ('{"tagger": {"heads": {"slots": [], "named_by": {}}, "digest": "ab"}}', "tagger-ab.onnx"),
        ("{", "cannot be read"),
    ],
)
def test_a_bad_program_is_refused_with_its_cause(server, saved, cause):
    Path("program.json").write_text('{"predictors": {}}')
    Path("learned.json").write_text(saved)
    with pytest.raises(tabwright.UsageError, match=cause):
        extract(server, {1: slip(1)}, program=".")


def test_too_few_labels_are_refused():
    with pytest.raises(tabwright.UsageError, match="2 usable train examples"):
        tabwright.learn(labelled("orders", {1: slip(1), 2: slip(2)}), out="p")


@pytest.mark.parametrize(("ruled", "answered"), [("A+", "A-"), ("C++", "C#")])
def test_an_audit_tells_values_apart_by_their_signs(ruled, answered):
    root = parse_schema(record(grade=TEXT)).root
    read, answer = (Row(root, cells={"grade": Cell("grade", value)}) for value in (ruled, answered))
    assert agreement(read, answer) == {("", "grade"): False}

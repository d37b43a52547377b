import json
from pathlib import Path

import pytest
from support import (
    INTEGER,
    ROOT,
    SCORES,
    TEXT,
    ChatServer,
    Raw,
    answering,
    cli,
    reading,
    record,
    table,
    write_dataset,
    write_jsonl,
)

import tabwright

ADVICE = "Always give the score."


@pytest.fixture
def optimize(server):
    write_dataset("set", train=range(10, 26), test=range(3))
    return lambda **options: tabwright.optimize("set", out="program", **server.settings | {"rounds": 0} | options)


def name_only(question):
    return {"name": reading(question)["name"]}


def proposing(question):
    """Answers an optimizer's own request with the same advice in every field."""
    return Raw(json.dumps(dict.fromkeys(question.schema["properties"], ADVICE)))


def test_better_prompts_are_saved_as_json_and_used(optimize, server):
    server.answer(record=lambda question: reading(question) if question.demos else name_only(question))
    report = optimize(optimizer="labels")
    assert (report["before"], report["after"], report["kept"]) == (pytest.approx(2 / 3), 1, "labels")
    saved = json.loads(Path("program/program.json").read_text())
    assert [file.name for file in Path("program").iterdir()] == ["program.json"]
    shown = {demo["record"]["score"] for demo in saved["predictors"]["extract.read_record"]["demos"]}
    assert shown <= {str(number) for number in range(18, 26)}, "only train documents that are not held out"
    assert tabwright.eval("set", program="program", rounds=0, **server.settings)["f1"] == 1

    options = {"schema": SCORES, "rounds": 0, **server.settings}
    tabwright.extract("set/test.jsonl", **options)
    assert tabwright.extract("set/test.jsonl", program="program", **options).to_pandas()["score"].tolist() == [0, 1, 2]


def test_other_words_for_a_column_are_learned_from_labels_and_saved(server):
    columns = dict.fromkeys(["beds", *(f"figure_{letter}" for letter in "abcdefgh")], INTEGER)
    ships = {f"Finch{chr(97 + number)}": 20 + number for number in range(14)}
    lines = [
        {"text": f"{name} sailed with {beds} berths.", "record": {"ships": [{"name": name, "beds": beds}]}}
        for name, beds in ships.items()
    ]
    write_jsonl("set/train.jsonl", lines[2:])
    write_jsonl("set/test.jsonl", lines[:2])
    Path("set/schema.json").write_text(json.dumps(record(ships=table("name", name=TEXT, **columns))))
    server.answer(names=lambda question: {"ships": question.text.split()[:1]})
    options = {"strategy": "narrow", **server.settings}
    assert tabwright.optimize("set", out="program", optimizer="labels", **options)["kept"] == "labels"
    assert json.loads(Path("program/program.json").read_text())["synonyms"] == {"ships": {"beds": ["berths"]}}
    assert tabwright.eval("set", **options)["f1"] < tabwright.eval("set", program="program", **options)["f1"] == 1


def test_worse_prompts_are_not_kept(optimize, server):
    server.answer(record=lambda question: name_only(question) if question.demos else reading(question))
    report = optimize()
    assert (report["kept"], report["after"], list(report["candidates"])) == (
        "start",
        1,
        ["start", "labels", "bootstrap"],
    )
    assert json.loads(Path("program/program.json").read_text())["predictors"]["extract.read_record"]["demos"] == []


@pytest.mark.parametrize("optimizer", ["mipro", "gepa"])
def test_a_teachers_instructions_are_found_and_kept(optimize, server, optimizer):
    server.answer(record=lambda question: reading(question) if ADVICE in question.system else name_only(question))
    with ChatServer() as teacher:
        teacher.script = lambda q: answering(record=reading)(q) if "record" in q.schema["properties"] else proposing(q)
        report = optimize(optimizer=optimizer, budget=150, teacher="openai/strong", teacher_base_url=teacher.url)
        teacher.shutdown()
    assert (report["kept"], report["after"]) == (optimizer, 1)
    assert report["model_calls"] == len(server.requests) + len(teacher.requests) <= 150
    assert ADVICE in Path("program/program.json").read_text()
    assert optimizer != "gepa" or "score is None but should be" in json.dumps(teacher.requests)


@pytest.mark.parametrize("optimizer", ["bootstrap", "mipro", "gepa"])
@pytest.mark.parametrize("budget", [10, 32])
def test_the_budget_is_a_hard_limit(optimize, server, optimizer, budget):
    student = answering(record=name_only)
    server.script = lambda q: student(q) if "record" in q.schema["properties"] else proposing(q)
    report = optimize(optimizer=optimizer, budget=budget)
    assert (report["kept"], [cause for cause in report["unfinished"] if "budget" not in cause]) == ("start", [])
    assert len(server.requests) <= budget


def test_a_budget_too_small_to_begin_says_so(optimize, server):
    server.answer(record=reading)
    with pytest.raises(tabwright.TabwrightError, match="raise --budget"):
        optimize(budget=3)


def test_the_command_prints_only_its_result(optimize, server):
    server.answer(record=reading)
    done = cli("optimize", "set", "--out", "program", "--json", *server.flags)
    assert (done.returncode, json.loads(done.stdout)["after"]) == (0, 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:50], "cannot be read"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "format 2"),
        (lambda text: text.replace('"output": "rows"', '"output": "sql"'), "fits none"),
        (lambda text: text.replace('"narrow"', '"wide"'), "is damaged: strategy"),
    ],
)
def test_a_program_that_does_not_fit_is_refused(optimize, server, change, cause):
    Path("program").mkdir()
    Path("program/program.json").write_text(change((ROOT / "modules/workshops/program.json").read_text()))
    with pytest.raises(tabwright.UsageError, match=cause):
        tabwright.eval("set", program="program", **server.settings)


def test_the_sample_program_loads_and_brings_its_strategy(server):
    server.answer(rows=[{}])
    run = tabwright.eval(ROOT / "datasets/workshops", program=ROOT / "modules/workshops", **server.settings)
    assert (run["done"], run["settings"]["strategy"]) == (4, "narrow")

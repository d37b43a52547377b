import json
from pathlib import Path

import pytest
from support import (
    ROOT,
    SCORES,
    ChatServer,
    Raw,
    answering,
    cli,
    reading,
    write_dataset,
)

import tabwright
from tabwright.modules.examples import RECORDS

pytestmark = pytest.mark.usefixtures("no_prefect")
ADVICE = "Always give the score."


@pytest.fixture
def optimize(server):
    write_dataset("set", train=range(10, 26), test=range(3))
    return lambda **options: tabwright.optimize("set", out="program", **server.settings | {"rounds": 0} | options)


def is_taught(question):
    return question.demos > len(RECORDS)


def name_only(question):
    return {"name": reading(question)["name"]}


def proposing(question):
    """Answers an optimizer's own request with the same advice in every field."""
    return Raw(json.dumps(dict.fromkeys(question.schema["properties"], ADVICE)))


def test_better_prompts_are_saved_as_json_and_used(optimize, server):
    server.answer(record=lambda question: reading(question) if is_taught(question) else name_only(question))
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


def test_worse_prompts_are_not_kept(optimize, server):
    server.answer(record=lambda question: name_only(question) if is_taught(question) else reading(question))
    report = optimize()
    assert (report["kept"], report["after"], list(report["candidates"])) == (
        "start",
        1,
        ["start", "labels", "bootstrap"],
    )
    assert "Player" not in Path("program/program.json").read_text()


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


def test_the_sample_program_loads_and_brings_its_strategy(server):
    server.answer(record={})
    run = tabwright.eval(ROOT / "datasets/workshops", program=ROOT / "modules/workshops", **server.settings)
    assert (run["done"], run["settings"]["strategy"]) == (4, "narrow")

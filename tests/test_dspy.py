"""Tabwright as a DSPy user meets it, and what an evaluation tells. The model is scripted."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import dspy
import pandas
import pytest
from support import SCORES, Raw, query, reading, write_dataset

import tabwright
from tabwright.cli.main import app

TEXTS = {"texts": ["Ada scored 1."], "schema": SCORES, "rounds": 0}


def run(*arguments):
    return app(list(map(str, arguments)), standalone_mode=False)


def taught_only(question):
    return (
        reading(question)
        if question.demos > 1 or "Field list" not in question.prompt
        else {"name": reading(question)["name"]}
    )


@pytest.fixture
def configured(server):
    write_dataset("set", train=range(10, 14), test=range(3))
    server.answer(record=taught_only)
    with dspy.context(
        lm=dspy.LM("openai/scripted", api_base=server.url, api_key="none", model_type="chat", cache=False)
    ):
        yield


def test_a_stock_optimizer_improves_the_program_which_then_extracts_and_is_saved(configured, server):
    program, evaluate = (
        tabwright.program(SCORES),
        dspy.Evaluate(devset=tabwright.examples("set", "test"), metric=tabwright.metric),
    )
    better = dspy.LabeledFewShot(k=3).compile(program, trainset=tabwright.examples("set"))
    assert (evaluate(program).score, evaluate(better).score) == (pytest.approx(66.67), 100)
    for given in (better, better.export("saved")):
        assert tabwright.extract(**TEXTS, program=given, db=":memory:", **server.settings).records()[0]["score"] == 1
    assert tabwright.program(SCORES, "saved")(text="Bo scored 2.").record == {"name": "Bo", "score": 2}


def test_a_module_of_the_users_own_is_held_to_the_document(server):
    server.script = lambda question: Raw(json.dumps({"name": "Ada", "score": 99}))
    result = tabwright.extract(**TEXTS, program=dspy.Predict("text -> name, score: int"), **server.settings)
    assert result.records() == [{"name": "Ada", "score": None}]


def test_the_default_program_is_written_out_and_a_run_keeps_the_one_that_it_had(server):
    run("program", "--out", "mine")
    file = Path("mine/program.json")
    file.write_text(file.read_text().replace("Fill in the fields", "Kindly fill in the fields"))
    server.answer(record=reading)
    tabwright.extract(**TEXTS, program="mine", **server.settings)
    with pytest.raises(tabwright.UsageError, match="has been edited"):
        run("program", "--out", "mine")
    run("program", "--run", 1, "--out", "then")
    assert len(server.requests) == 1 and "Kindly" in Path("then/program.json").read_text()


def test_one_sheet_of_labels_is_scored_by_field_slice_and_cell_and_compared(server, capsys, monkeypatch):
    labels = {
        "text": ["Ada scored 1.", "Bo scored 2."],
        "name": ["Ada", "Bo"],
        "score": [1, 2],
        "League": ["north", "south"],
    }
    pandas.DataFrame(labels).to_excel("labels.xlsx", index=False)
    Path("scores.json").write_text(json.dumps(SCORES))
    logged, options = {}, {"schema": "scores.json", "rounds": 0, **server.settings}
    tracker = SimpleNamespace(active_run=lambda: True, log_metrics=logged.update, log_dict=lambda *given: None)
    monkeypatch.setitem(sys.modules, "mlflow", tracker)
    server.answer(record=lambda question: reading(question) if "Ada" in question.text else {"name": "Bo"})
    first = tabwright.eval("labels.xlsx", name="first", metric=lambda example, found: len(found.record), **options)
    assert {value: own["mean"] for value, own in first["slices"]["League"].items()} == {
        "north": 1,
        "south": pytest.approx(2 / 3),
    }
    assert (first["metric"]["mean"], logged["f1"]) == (1.5, first["f1"])
    assert pandas.read_parquet(first["cell_results"])["right"].tolist() == [True, True, True, False]
    with pytest.raises(tabwright.TabwrightError, match=r"F1 is 0\.833, which is under --min-f1 0\.9"):
        tabwright.eval("labels.xlsx", min_f1=0.9, **options)

    server.answer(record=reading)
    run("program", "--out", "mine")
    Path("mine/program.json").write_text(
        Path("mine/program.json").read_text().replace("Give every row", "Give all rows")
    )
    run("eval", "labels.xlsx", "--schema", "scores.json", "--program", "mine", "--compare", "first", *server.flags)
    printed = " ".join(capsys.readouterr().out.split())
    for part in (
        "record.score 0.67 1.00",
        "score: was None, is '2', label '2'",
        "+Give all rows",
        "That run took 2 model",
    ):
        assert part in printed
    assert query("SELECT count(*) FROM runs", "evals/evals.duckdb") == [(3,)]

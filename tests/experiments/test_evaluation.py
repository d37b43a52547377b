import json
from pathlib import Path

import pyarrow.parquet
import pytest
from support import Raw, cli, numbered, query, reading, thing, write_dataset, write_jsonl
from typer.testing import CliRunner

import tabwright
from tabwright.cli.main import app

pytestmark = pytest.mark.usefixtures("no_prefect")


@pytest.fixture
def evaluate(server):
    write_dataset("set", train=range(10, 14), test=range(4))
    server.answer(record=reading)
    return lambda **options: tabwright.eval("set", **server.settings, **options)


def inventing(question):
    return reading(question) | {"score": 77}


def test_a_run_is_scored_stored_and_reported(evaluate, server):
    server.answer(record=lambda q: inventing(q) if "Playera" in q.text else reading(q), mark="7")
    run = evaluate(judge=True, rounds=0)
    assert run["f1"] == pytest.approx((2 / 3 + 3) / 4)
    assert (run["judge"]["mean"], run["without_evidence"], run["model_calls"], run["prompt_tokens"]) == (7, 0, 4, 40)
    assert query("SELECT avg(f1), sum(judge) FROM results", "evals/evals.duckdb") == [(pytest.approx(run["f1"]), 28)]
    assert pyarrow.parquet.read_table(run["results"])["example"].to_pylist()[0] == "Playera"
    assert "Playera scored 0." in Path(run["report"]).read_text()


def test_a_finished_run_is_measured_afresh_and_the_earlier_one_is_kept(evaluate, server):
    first = evaluate(rounds=0, limit=2)
    server.answer(record={"name": None, "score": None})
    server.requests.clear()
    second = evaluate(rounds=0, limit=2)
    assert (first["f1"], second["f1"], len(server.requests)) == (1, 0, 2)
    kept = query("SELECT name, f1 FROM runs ORDER BY finished", "evals/evals.duckdb")
    assert kept == [(first["run"], 1), (f"{first['run']}-2", 0)]


def test_a_stopped_run_is_resumed_once(evaluate, server, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    server.answer(record=lambda q: Raw("no") if "Playerb" in q.text else reading(q))
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("tabwright.experiments.scoring.summarized", stop)
        evaluate()
    server.answer(record=reading)
    server.requests.clear()
    assert (evaluate()["f1"], len(server.requests)) == (1, 1)
    assert query("FROM saved", "evals/evals.duckdb") == []


def test_a_comparison_scores_both_runs_on_the_labels_as_they_are_now(evaluate):
    right = Path("set/test.jsonl").read_text()
    Path("set/test.jsonl").write_text(right.replace('"score": 3', '"score": 4'))
    assert evaluate(name="before")["f1"] == 3.5 / 4
    Path("set/test.jsonl").write_text(right)
    after = evaluate(compare="before")
    assert (after["f1"], after["comparison"]["difference"]["mean"], after["comparison"]["examples"]) == (1, 0, 4)


def test_a_comparison_of_answers_uses_the_labels_as_they_are_now(server):
    server.answer(code="SELECT count(*) FROM plants")
    line = {"id": "a", "table": "plants.csv", "question": "How many plants are there?", "type": "number"}
    write_jsonl("set/test.jsonl", [line | {"answer": 3}])
    Path("set/plants.csv").write_text("name\nfern\nivy\n")
    assert tabwright.eval("set", name="before", baseline=True, **server.settings)["accuracy"] == 0
    write_jsonl("set/test.jsonl", [line | {"answer": 2}])
    after = tabwright.eval("set", compare="before", baseline=True, **server.settings)
    assert (after["accuracy"], after["comparison"]["difference"]["mean"]) == (1, 0)


def test_a_column_without_labels_is_not_scored(evaluate):
    Path("set/test.jsonl").unlink()
    Path("set/test.csv").write_text("text,NAME:,remarks\nAda scored 1.,Ada,fine\n")
    run = evaluate()
    assert (run["f1"], run["unscored"]) == (1, ["score"])
    assert "Not scored, as no label covers them: score" in Path(run["report"]).read_text()


def test_the_baseline_and_each_ablation_differ_as_they_should(evaluate, server):
    server.answer(record=inventing, answers=numbered(lambda question: reading(question)["score"]))
    full = evaluate(name="full")
    baseline = evaluate(baseline=True, compare="full")
    assert (full["f1"], baseline["f1"], baseline["without_evidence"], baseline["model_calls"]) == (1, 0.5, 0.5, 4)
    assert (baseline["comparison"]["difference"]["mean"], baseline["comparison"]["worse"]) == (-0.5, 4)
    assert evaluate(without=["critique"])["f1"] == pytest.approx(2 / 3)
    assert evaluate(without=["validate"])["without_evidence"] == 0.5
    with pytest.raises(tabwright.UsageError, match="other settings"):
        evaluate(baseline=True, name="full")


def test_the_open_setting_does_not_show_the_schema(evaluate, server):
    def things(question):
        name, score = reading(question).values()
        if "Note what" in question.system:
            return [thing("game", name=name, points=score)] * 2
        return [thing("game", points=score) | {"name": name}]

    server.answer(
        record=lambda q: {"game": [{"name": reading(q)["name"], "points": reading(q)["score"]}]}, things=things
    )
    assert [evaluate(open=True, **more)["f1"] for more in ({}, {"without": "schema"}, {"baseline": True})] == [0.5] * 3
    assert "- score" not in json.dumps(server.requests)


def test_an_evaluation_neither_recalls_nor_stores_its_own_texts(evaluate, server, word_vectors):
    write_dataset("leaky", train=[0, 1, 20])
    tabwright.memory_add("leaky")
    before = tabwright.memory_list()
    server.answer(record=inventing, answers=numbered(lambda question: reading(question)["score"]))
    assert evaluate()["memory_used"]
    shown = json.dumps([request["messages"][:-1] for request in server.requests])
    assert "Playeru" in shown
    assert "Playera" not in shown
    assert tabwright.memory_list() == before
    assert not evaluate(without=["memory"])["memory_used"]
    assert not evaluate(top_k=0)["memory_used"]


def test_the_command_reports_bad_labels_and_overlap_and_escapes_text(evaluate, server):
    line = {"text": "<script>Ada scored 1</script>", "record": {"name": "<b>"}}
    write_jsonl("set/train.jsonl", [line])
    write_jsonl("set/test.jsonl", [line, {"text": "x"}])
    done = cli("eval", "set", "--name", "one", *server.flags)
    assert done.returncode == 3
    assert "Exact cell F1 0.000" in done.stdout
    assert "set/test.jsonl, line 2" in done.stderr
    assert "1 of these texts are in the train split too" in done.stderr
    page = Path("evals/one/report.html").read_text()
    assert "&lt;script&gt;Ada" in page
    assert "<script" not in page
    assert json.loads(CliRunner().invoke(app, ["eval", "set", "--json", *server.flags]).stdout)["f1"] == 0


@pytest.mark.parametrize("options", [{"without": ["luck"]}, {"limit": 0}, {"name": "../x"}, {"compare": "absent"}])
def test_a_wrong_call_costs_nothing(evaluate, server, options):
    with pytest.raises(tabwright.UsageError):
        evaluate(**options)
    assert server.requests == []

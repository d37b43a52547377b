import json
from pathlib import Path

import pyarrow.parquet
import pytest
from support import Raw, cli, query, reading, write_dataset, write_jsonl

import tabwright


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


def test_a_run_resumes_and_is_rescored_against_mended_labels(evaluate, server):
    server.answer(record=lambda q: Raw("no") if "Playerb" in q.text else reading(q))
    first = evaluate(limit=3)
    assert (first["done"], first["failed"], first["f1"]) == (2, 1, pytest.approx(2 / 3))
    server.answer(record=reading)
    server.requests.clear()
    assert (evaluate()["f1"], len(server.requests)) == (1, 2)
    Path("set/test.jsonl").write_text(Path("set/test.jsonl").read_text().replace('"score": 3', '"score": 4'))
    assert (evaluate()["f1"], len(server.requests)) == (3.5 / 4, 2)


def test_the_baseline_and_each_ablation_differ_as_they_should(evaluate, server):
    server.answer(record=inventing, words=lambda question: reading(question)["score"])
    full = evaluate(name="full")
    baseline = evaluate(baseline=True, compare="full")
    assert (full["f1"], baseline["f1"], baseline["without_evidence"], baseline["model_calls"]) == (1, 0.5, 0.5, 4)
    assert (baseline["comparison"]["difference"]["mean"], baseline["comparison"]["worse"]) == (-0.5, 4)
    assert evaluate(without=["critique"])["f1"] == pytest.approx(2 / 3)
    assert evaluate(without=["validate"])["without_evidence"] == 0.5
    with pytest.raises(tabwright.UsageError, match="other settings"):
        evaluate(baseline=True, name="full")


def test_the_open_setting_does_not_show_the_schema(evaluate, server):
    columns = [{"name": "Name", "type": "text"}, {"name": "points", "type": "integer"}]
    server.answer(
        tables=[{"name": "games", "columns": columns}],
        record=lambda q: {"games": [{"Name": reading(q)["name"], "points": reading(q)["score"]}]},
        things=lambda q: [{"kind": "game", "name": reading(q)["name"], "facts": [["points", reading(q)["score"]]]}],
    )
    assert [evaluate(open=True, **more)["f1"] for more in ({}, {"without": "schema"}, {"baseline": True})] == [0.5] * 3
    assert "- score" not in json.dumps(server.requests)


def test_an_evaluation_neither_recalls_nor_stores_its_own_texts(evaluate, server, word_vectors):
    write_dataset("leaky", train=[0, 1, 20])
    tabwright.memory_add("leaky")
    before = tabwright.memory_list()
    server.answer(record=inventing, words=lambda question: reading(question)["score"])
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
    assert json.loads(cli("eval", "set", "--json", *server.flags).stdout)["f1"] == 0


@pytest.mark.parametrize("options", [{"without": ["luck"]}, {"limit": 0}, {"name": "../x"}, {"compare": "absent"}])
def test_a_wrong_call_costs_nothing(evaluate, server, options):
    with pytest.raises(tabwright.UsageError):
        evaluate(**options)
    assert server.requests == []

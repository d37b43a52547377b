"""Signals, calibration and their measures. The cells are invented, so this says nothing about a model."""

import random
from pathlib import Path

import pytest
from support import INTEGER, SCORES, TEXT, query, read_jsonl, reading, record, table, write_dataset, write_jsonl

import tabwright
from tabwright.confidence.calibration import Calibration
from tabwright.datasets.reliability import reliability

pytestmark = pytest.mark.usefixtures("no_prefect")


def test_a_fit_finds_the_true_chances_and_a_few_cells_change_nothing():
    chance, truth = random.Random(0), {"good": 0.95, "bad": 0.3}
    marked = [({"always": 1, kind: 1}, chance.random() < truth[kind]) for kind in list(truth) * 1000]
    fitted = Calibration().refitted(marked)
    assert {kind: fitted.confidence({"always": 1, kind: 1}) for kind in truth} == pytest.approx(truth, abs=0.03)
    assert (
        reliability(marked, fitted)["calibration_error"]
        < 0.01
        < reliability(marked, Calibration())["calibration_error"]
    )
    assert Calibration().refitted(marked[:10]) == Calibration()


def test_the_measures_give_no_credit_for_the_order_of_ties():
    halves = Calibration(weights={"low": 0, "high": 20})
    marked = [({"low": 1}, False)] * 2 + [({"low": 1}, True)] * 2 + [({"high": 1}, True)] * 6
    found = reliability(marked, halves)
    assert (found["wrong_in_least_certain"], found["calibration_error"]) == pytest.approx((0.5, 0), abs=1e-3)
    assert [point["precision"] for point in found["curve"]][5:] == pytest.approx([1, 6.5 / 7, 7 / 8, 7.5 / 9, 0.8])


def test_an_export_leaves_doubtful_cells_empty_and_the_database_whole(server):
    text = "Ada Moe of Harbour Supplies Limited. Name: Ben, score 5. Name: Cy, score 6."
    rows = [{"name": "Ben", "score": 5}, {"name": "Cy", "score": 6}]
    server.answer(record={"firm": "Harbour Suplies Limited", "rows": rows})
    schema = record(firm=TEXT, rows=table(name=TEXT, score=INTEGER))
    tabwright.extract(write_jsonl("in.jsonl", [{"text": text}]), schema=schema, rounds=0, **server.settings)
    assert query("SELECT column_name, calibrated FROM _cells WHERE confidence < 0.7") == [("firm", False)]
    [line] = read_jsonl(*tabwright.export(format="jsonl", out="out.jsonl", min_confidence=0.7))
    assert line["record"] == {"firm": None, "rows": rows}
    files = tabwright.export(format="csv", out="out", min_confidence=0.7, evidence=True)
    assert [file.stem for file in files if "Harbour" in file.read_text()] == ["_documents"]
    assert query("SELECT firm FROM record") == [("Harbour Supplies Limited",)]
    with pytest.raises(tabwright.UsageError, match="from 0 to 1"):
        tabwright.export(format="csv", out="out", min_confidence=90)


def test_labels_calibrate_a_program_for_evaluations_and_stored_cells(server):
    server.answer(record=lambda question: reading(question) | {"name": "scored"})
    folder, settings = write_dataset("scores", train=range(18), test=range(18, 24)), server.settings | {"rounds": 0}
    before = tabwright.eval(folder, **settings)["confidence"]
    tabwright.extract(f"{folder}/test.jsonl", schema=SCORES, **settings)
    tabwright.eval(folder, split="train", calibrate="p", **settings)
    after = tabwright.eval(folder, program="p", **settings)
    assert (before["cells"], before["wrong"], before["calibrated"], after["confidence"]["calibrated"]) == (
        12,
        6,
        False,
        True,
    )
    assert after["confidence"]["calibration_error"] < before["calibration_error"] / 2
    assert "Precision against coverage" in Path(after["report"]).read_text()
    assert tabwright.extract(f"{folder}/test.jsonl", schema=SCORES, program="p", **settings).model_calls == 0
    doubted = "SELECT DISTINCT column_name, confidence < 0.5, calibrated FROM _cells ORDER BY 1"
    assert query(doubted) == [("name", True, True), ("score", False, True)]
    Path("p/calibration.json").write_text('{"format_version": 2}')
    with pytest.raises(tabwright.UsageError, match="has format 2"):
        tabwright.eval(folder, program="p", **settings)


def test_a_models_value_is_sure_only_with_support_or_calibration():
    signals = {"always": 1, "by model": 1, "set off": 1}
    assert Calibration().confidence(signals) < 0.9 <= Calibration().confidence(signals | {"rules hold": 1})
    assert Calibration().refitted([(signals, True)] * 100).confidence(signals) > 0.95

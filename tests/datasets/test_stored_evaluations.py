"""An `evals.duckdb` of format 1 keeps what a comparison needs."""

import json
import shutil
from pathlib import Path

import duckdb
from support import ROOT, SCORES, query

from tabwright.store.evaluations import Evaluations


def test_each_documents_own_schema_moves_to_its_result():
    shutil.unpack_archive(ROOT / "tests" / "formats" / "1.zip", ".")
    with duckdb.connect("evals/evals.duckdb") as connection:
        key, value = connection.execute("SELECT key, value FROM saved LIMIT 1").fetchone()
        value = json.dumps(json.loads(value) | {"schema": SCORES})
        connection.execute("UPDATE saved SET value = ? WHERE key = ?", [value, key])
    predicted = Evaluations(Path("evals"), "attempt").predicted("first")
    assert {name: own.schema for name, own in predicted.items() if own.schema} == {key: SCORES}
    assert (len(predicted), query("FROM saved", "evals/evals.duckdb")) == (12, [])

"""The DuckDB file of evaluation runs: what was predicted, from which a run resumes, and how it scored."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from tabwright.core import duck
from tabwright.core.errors import UsageError
from tabwright.core.usage import Usage

FORMAT_VERSION = 1
_TABLES = """
CREATE TABLE runs (name VARCHAR, recipe VARCHAR, dataset VARCHAR, split VARCHAR, finished TIMESTAMP, f1 DOUBLE,
                   summary VARCHAR);
CREATE TABLE results (run VARCHAR, example VARCHAR, digest VARCHAR, status VARCHAR, error VARCHAR, label VARCHAR,
                      record VARCHAR, f1 DOUBLE, judge INTEGER, scores VARCHAR, model_calls BIGINT,
                      prompt_tokens BIGINT, reply_tokens BIGINT, cost DOUBLE, seconds DOUBLE);
CREATE TABLE saved (recipe VARCHAR, key VARCHAR, value VARCHAR);
"""


@dataclass
class Prediction:
    status: str
    error: str | None
    record: Any
    schema: dict[str, Any] | None
    """The document's own, where the run has none."""
    cells: int
    cells_without_evidence: int
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    reused: bool = False
    """Some replies of its run came from the cache, so `seconds` is too low."""
    rated: list[Any] = field(default_factory=list)
    """Each cell's table, column, value and signals."""


class Evaluations:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "evals.duckdb"

    def saved(self, recipe: str) -> dict[str, Any]:
        with self._open() as connection:
            rows = connection.execute("SELECT key, value FROM saved WHERE recipe = ?", [recipe]).fetchall()
        return {key: json.loads(value) for key, value in rows}

    def save(self, recipe: str, values: dict[str, Any]) -> None:
        texts = [json.dumps(value, default=asdict) for value in values.values()]
        with self._open() as connection:
            connection.execute(
                "DELETE FROM saved WHERE recipe = ? AND key IN (SELECT unnest(?::VARCHAR[]))", [recipe, list(values)]
            )
            connection.execute(
                "INSERT INTO saved SELECT ?, unnest(?::VARCHAR[]), unnest(?::VARCHAR[])", [recipe, list(values), texts]
            )

    def check_name(self, name: str, recipe: str) -> None:
        with self._open() as connection:
            if connection.execute("FROM runs WHERE name = ? AND recipe != ?", [name, recipe]).fetchall():
                raise UsageError(f"The run {name} in {self.file} had other settings; choose another --name.")

    def scores(self, name: str) -> dict[str, float]:
        """Each example's F1, by its id and text."""
        with self._open() as connection:
            rows = connection.execute(
                "SELECT example || ' ' || digest, f1 FROM results WHERE run = ?", [name]
            ).fetchall()
            known = connection.execute("SELECT name FROM runs ORDER BY finished DESC LIMIT 10").fetchall()
        if not rows:
            raise UsageError(
                f"{self.file} has no run {name!r}; its latest are: {', '.join(n for (n,) in known) or 'none'}."
            )
        return dict(rows)

    def finish(self, recipe: str, summary: dict[str, Any], results: Sequence[dict[str, Any]], parquet: Path) -> None:
        name, finished = summary["run"], datetime.now(UTC).replace(tzinfo=None)
        score = summary["accuracy" if "accuracy" in summary else "f1"]
        with self._open() as connection:
            connection.execute("DELETE FROM runs WHERE name = ?", [name])
            connection.execute("DELETE FROM results WHERE run = ?", [name])
            row = [name, recipe, summary["dataset"], summary["split"], finished, score, json.dumps(summary)]
            connection.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            connection.register("incoming", pyarrow.Table.from_pylist([{"run": name, **result} for result in results]))
            connection.execute("INSERT INTO results BY NAME FROM incoming")
            typed = connection.sql("FROM results WHERE run = ?", params=[name]).to_arrow_table()
            pyarrow.parquet.write_table(typed, parquet)
            pyarrow.parquet.write_table(
                connection.sql("FROM runs").to_arrow_table(), self.file.with_name("runs.parquet")
            )

    def _open(self) -> AbstractContextManager[duck.Connection]:
        return duck.transaction(self.file, "evaluations", FORMAT_VERSION, _TABLES)

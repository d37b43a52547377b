"""Give an answer its sources, its summary, and what a user should know about the data behind it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from tabwright.core.answer import Answer, CodeError, Rows
from tabwright.core.duck import quoted
from tabwright.query.provenance import row_queries
from tabwright.query.running import Runner
from tabwright.query.summary import summary_of
from tabwright.sandbox.reading import reads
from tabwright.store.snapshot import cells_of

MOST_CELLS = 1000


def cited(answer: Answer, runner: Runner) -> Answer:
    if answer.answer is None or not answer.code:
        gaps = (note for table in runner.catalog.values() if table.evidence for note in table.notes)
        return replace(answer, notes=list(dict.fromkeys(gaps)))
    sources: list[dict[str, Any]] = []
    notes, rows = list(answer.notes), _rows(answer.code, runner) if runner.engine == "sql" else {}
    for name, used in reads(answer.code, runner.engine, runner.catalog).items():
        table = runner.catalog[name]
        columns = [column for column in table.columns if column.name in used]
        names = list(dict.fromkeys(own.derived or own.name for own in columns if own.derived != ""))
        notes += [note if table.evidence else f"{table.source}: {note}" for note in table.notes]
        notes += [f"{column.name}: {column.note}" for column in columns if column.note]
        if not table.evidence:
            sources.append({"source": table.source, "table": name, "columns": names})
            continue
        if name not in rows:
            rows[name] = replace(runner, engine="sql").result(f"SELECT _document, _row FROM {quoted(name)}", True).rows
        stated = [own for own in names if own not in ("_document", "_row", "_parent_row")]
        sources += cells_of(table, rows[name], stated or [column.name for column in table.columns], MOST_CELLS + 1)
    notes += [f"Only the first {MOST_CELLS:,} source cells are listed"] * (len(sources) > MOST_CELLS)
    summary = summary_of(answer.code, runner)
    return replace(answer, sources=sources[:MOST_CELLS], notes=list(dict.fromkeys(notes)), summary=summary)


def _rows(sql: str, runner: Runner) -> dict[str, Rows]:
    """Empty where they cannot be told, so that every row is cited."""
    rows: dict[str, Rows] = {}
    with suppress(CodeError):
        for name, query in row_queries(sql, runner.catalog):
            rows[name] = rows.get(name, []) + [row[-2:] for row in runner.result(query, first_rows=True).rows]
        return rows
    return {}

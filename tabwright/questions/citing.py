"""Give an answer its sources, its summary, and what a user should know about the data behind it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from tabwright.core.answer import MOST_CELLS, Answer, CodeError, Rows
from tabwright.core.catalog import DataTable
from tabwright.core.duck import quoted
from tabwright.query.provenance import row_queries, tested_for_empty
from tabwright.query.running import Runner
from tabwright.query.summary import summary_of
from tabwright.sandbox.reading import parsed, reads
from tabwright.store.snapshot import cells_of, empty_cells_of
from tabwright.store.withheld import withheld_from

NAMED_IN_A_NOTE, LONGEST_NAMED_VALUE = 5, 40
LINK_COLUMNS = ("_document", "_row", "_parent_row")


def cited(answer: Answer, runner: Runner) -> Answer:
    """Add to an answer its sources, its summary, and the notes on what the tables lack."""
    answer = _with_withheld(answer, runner)
    if answer.answer is None or not answer.code:
        gaps = (note for table in runner.catalog.values() if table.evidence for note in table.notes)
        return replace(answer, notes=list(dict.fromkeys([*answer.notes, *gaps])))
    sources: list[dict[str, Any]] = []
    notes, rows = list(answer.notes), _rows(answer.code, runner) if runner.engine == "sql" else {}
    tested = tested_for_empty(answer.code) if runner.engine == "sql" else set()
    for name, used in reads(answer.code, runner.engine, runner.catalog).items():
        table = runner.catalog[name]
        columns = [column for column in table.columns if column.name in used]
        names = list(dict.fromkeys(column.derived or column.name for column in columns if column.derived != ""))
        notes += [note if table.evidence else f"{table.source}: {note}" for note in table.notes]
        notes += [f"{column.name}: {column.note}" for column in columns if column.note]
        if not table.evidence:
            sources.append({"source": table.source, "table": name, "columns": names})
            continue
        if name not in rows:
            rows[name] = replace(runner, engine="sql").result(f"SELECT _document, _row FROM {quoted(name)}", True).rows
        stated = [column for column in names if column not in LINK_COLUMNS]
        sources += cells_of(table, rows[name], stated or [column.name for column in table.columns], MOST_CELLS + 1)
        for column in (column for column in stated if column.lower() in tested):
            sources += empty_cells_of(table, rows[name], column, MOST_CELLS + 1)
    notes += [f"Only the first {MOST_CELLS:,} source cells are listed"] * (len(sources) > MOST_CELLS)
    summary = summary_of(answer.code, runner)
    return replace(answer, sources=sources[:MOST_CELLS], notes=list(dict.fromkeys(notes)), summary=summary)


def _with_withheld(answer: Answer, runner: Runner) -> Answer:
    """Add the withheld values of the columns that the code reads. They may also be why there is no answer."""
    notes, withheld = list(answer.notes), list[dict[str, Any]]()
    for table, columns in _extracted_columns_read(answer, runner):
        counts, cells = withheld_from(table, columns, max(MOST_CELLS, NAMED_IN_A_NOTE))
        withheld += cells
        for column, count in counts.items():
            notes.append(_note(f"{table.name}.{column}", count, [cell for cell in cells if cell["column"] == column]))
    return replace(answer, notes=notes, withheld=withheld[:MOST_CELLS])


def _extracted_columns_read(answer: Answer, runner: Runner) -> list[tuple[DataTable, list[str]]]:
    """Return each extracted table that the code reads, with those of its columns that it names or shows."""
    try:
        read = reads(answer.code, runner.engine, runner.catalog) if answer.code else {}
    except CodeError:
        return []
    found = []
    for table in (runner.catalog[name] for name in read if runner.catalog[name].evidence):
        stated = [column.name for column in table.columns if column.name not in LINK_COLUMNS]
        named = [column for column in stated if column in read[table.name] or column in (answer.columns or ())]
        # Python can compute on a whole frame without naming a column.
        reads_all = parsed(answer.code or "").is_star if runner.engine == "sql" else not named
        found.append((table, stated if reads_all else named))
    return found


def _note(column: str, count: int, cells: list[dict[str, Any]]) -> str:
    """Say how many values of a column were withheld, and name the first few."""
    named = [f"{cell['value'][:LONGEST_NAMED_VALUE]!r} in {cell['document']}" for cell in cells[:NAMED_IN_A_NOTE]]
    if count > len(named):
        named.append(f"and {count - len(named):,} more")
    if count == 1:
        return f"1 value of {column} was withheld and is not in this answer: {named[0]}"
    return f"{count:,} values of {column} were withheld and are not in this answer: {', '.join(named)}"


def _rows(sql: str, runner: Runner) -> dict[str, Rows]:
    """Return the rows of each table on which a query rests. If they cannot be told it is empty, and all are cited."""
    rows: dict[str, Rows] = {}
    with suppress(CodeError):
        for name, query in row_queries(sql, runner.catalog):
            rows[name] = rows.get(name, []) + [row[-2:] for row in runner.result(query, first_rows=True).rows]
        return rows
    return {}

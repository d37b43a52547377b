"""A database's own memory: examples and error patterns, read from the documents that it holds now.

Nothing is copied elsewhere, so an undo, a changed file or a pruned one takes its entries with it.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from tabwright.core.duck import Connection, as_dicts
from tabwright.core.extraction import Fault, Pattern
from tabwright.core.mixed import own_record
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.span import Span
from tabwright.grounding.source import Source
from tabwright.llm.hosted.engine import is_hosted
from tabwright.memory.entries import Entry, example_entry, pattern_entry
from tabwright.store.decisions.corrections import APPLIES
from tabwright.store.exports.dataset import reviewed_documents
from tabwright.store.meta import get_meta, set_meta

MOST_EXAMPLES = 300
"""Each is embedded anew by every run that recalls one."""
_LEFT_OUT = "not_remembered"
_USABLE = """SELECT id FROM _documents WHERE NOT stale AND run IN (SELECT unnest($runs::INTEGER[]))
             AND id NOT IN (SELECT unnest($without::VARCHAR[]))"""


def own_entries(
    connection: Connection,
    schema: Schema,
    settings: Settings,
    changed: Collection[str] = (),
    unowned: Iterable[Pattern] = (),
) -> list[Entry]:
    """Return the examples and error patterns that this database's documents give.

    Only documents count that have already been sent wherever this run sends its prompts.

    `changed` names documents that the run is about to replace. Of the `unowned` patterns, those that quote one of the
    documents are this database's.
    """
    usable = {"runs": _runs_with_same_recipients(connection, settings), "without": list(changed)}
    reviewed = usable | {"without": [*changed, *(get_meta(connection, _LEFT_OUT) or ())]}
    quoting = f"{_USABLE} AND contains(text, $text) LIMIT 1"
    patterns = [*_corrected(connection, schema, reviewed), *_revised(connection, usable)]
    patterns += [
        pattern for pattern in unowned if connection.execute(quoting, usable | {"text": pattern.text}).fetchall()
    ]
    examples = []
    for text, record in _examples(connection, schema, reviewed):
        kind, of_kind = own_record(schema, None, record) if schema.kinds else (None, record)
        given = schema.kinds.get(kind or "", schema)
        examples += [example_entry(replace(given, root=given.root.extracted), text, of_kind, "")] * (
            of_kind is not None
        )
    return examples + [pattern_entry(pattern, "") for pattern in patterns]


def set_remembered(connection: Connection, document: str, remembered: bool) -> None:
    """Note whether later runs may recall the decisions on this document."""
    left_out = set(get_meta(connection, _LEFT_OUT) or ())
    if remembered == (document in left_out):
        set_meta(connection, _LEFT_OUT, sorted(left_out ^ {document}))


def _runs_with_same_recipients(connection: Connection, settings: Settings) -> list[int]:
    """Return the runs that sent their documents to every hosted model that this run uses."""

    def models(shown: dict[str, Any]) -> list[tuple[Any, Any]]:
        return [(shown.get("model"), shown.get("base_url")), (shown.get("escalate_to"), shown.get("escalate_base_url"))]

    now = (pair for pair in models(settings.without_secrets()) if pair[0])
    recipients = {pair for pair in now if is_hosted(settings.for_model(*pair))}
    runs = connection.execute("SELECT id, settings FROM _runs").fetchall()
    return [run for run, shown in runs if recipients.issubset(models(json.loads(shown)))]


def _examples(connection: Connection, schema: Schema, usable: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return the text and record of the fully reviewed documents that were decided on last."""
    query = f"""SELECT document FROM _corrections own WHERE {APPLIES} AND document IN ({_USABLE})
                GROUP BY document ORDER BY max(id) DESC LIMIT {MOST_EXAMPLES}"""
    latest = [name for (name,) in connection.execute(query, usable).fetchall()]
    return (
        [(document["text"], document["record"]) for document in reviewed_documents(connection, schema, latest)]
        if latest
        else []
    )


def _corrected(connection: Connection, schema: Schema, usable: dict[str, Any]) -> Iterator[Pattern]:
    """Yield a pattern for the latest correction of each column.

    A pattern shows which words to quote, so it needs a span.
    """
    query = f"""WITH latest AS (
                    SELECT document, table_name, column_name, old_value IS NULL AS missing, span_start, span_end
                    FROM (SELECT * EXCLUDE (span_start, span_end) FROM _corrections own WHERE {APPLIES})
                    JOIN _cells USING (document, table_name, row_index, column_name, value)
                    WHERE action = 'correct' AND document IN ({_USABLE})
                    AND producer = 'person' AND support = 'quoted' AND span_start IS NOT NULL
                    QUALIFY row_number() OVER (PARTITION BY table_name, column_name, missing ORDER BY id DESC) = 1)
                SELECT latest.*, text FROM latest JOIN _documents ON id = document ORDER BY ALL"""
    columns = {(table.stored_name, column.stored_name): column for table in schema.tables for column in table.columns}
    for cell in as_dicts(connection, query, usable):
        column, text = columns[cell["table_name"], cell["column_name"]], cell["text"]
        span = Span(cell["span_start"], cell["span_end"])
        fault = Fault.MISSING_VALUE if cell["missing"] else Fault.WRONG_VALUE
        if column.is_copied:
            sentence = Source(text).sentence(span).of(text)
            yield Pattern(fault=fault, field=column.name, text=sentence, words=span.of(text))


def _revised(connection: Connection, usable: dict[str, Any]) -> list[Pattern]:
    """Return a pattern for the first revision that mended each fault of a field."""
    query = f"""SELECT fault, field, revision, text, words FROM _patterns WHERE document IN ({_USABLE})
                QUALIFY row_number() OVER (PARTITION BY fault, field ORDER BY rowid) = 1 ORDER BY ALL"""
    return [Pattern(**row) for row in as_dicts(connection, query, usable)]

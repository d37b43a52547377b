"""Which stored documents a run extracts again although nothing has changed."""

from collections.abc import Mapping, Sequence

import pyarrow

from tabwright.core.duck import Connection
from tabwright.core.errors import UsageError
from tabwright.store.recipes import OUTDATED

MOST_EMPTY_RUNS = 3
"""After so many runs that came back empty, a document waits for `--retry-failed`."""


def chosen(connection: Connection, word: str, source: str) -> set[str]:
    """Return the ids of the documents that one word of `--redo` names.

    `word` is `outdated`, `run:N` or an id, and `source` is the same word as the name of a file or folder.
    """
    if word == "outdated":
        return _ids(connection, OUTDATED)
    kind, _, number = word.partition(":")
    if kind == "run" and number.isdecimal():
        if not connection.execute("FROM _runs WHERE id::VARCHAR = ?", [number]).fetchall():
            raise UsageError(f"--redo {word}: there is no such run; tabwright status shows the last one's number.")
        return _ids(connection, "run = ?", [int(number)])
    below = "NOT regexp_matches(source, '^(/|\\w+:)')" if source == "." else "starts_with(source, $1 || '/')"
    found = _ids(connection, "id = ?", [word]) or _ids(connection, f"source = $1 OR {below}", [source])
    if not found:
        raise UsageError(f"--redo takes outdated, run:N, or a stored document's id, file or folder, not {word!r}.")
    return found


def digests(connection: Connection, word: str, source: str) -> set[str]:
    """Return the digests of the documents that `chosen` gives."""
    query = "SELECT digest FROM _documents WHERE id IN (SELECT unnest(?::VARCHAR[]))"
    return {digest for (digest,) in connection.execute(query, [list(chosen(connection, word, source))]).fetchall()}


def empty_runs(connection: Connection) -> dict[str, int]:
    """Return the documents of runs that came back all empty, each with how many such runs it has been in."""
    return dict(connection.execute("SELECT id, empty_runs FROM _documents WHERE empty_runs > 0").fetchall())


def mark_empty(connection: Connection, run: int, earlier: Mapping[str, int]) -> None:
    """Add one to the count of empty runs of each document in which this run found no value."""
    counts = {"name": pyarrow.array(earlier, "string"), "runs": pyarrow.array(earlier.values(), "int32")}
    connection.register("_incoming", pyarrow.table(counts))
    query = """UPDATE _documents SET empty_runs = 1 + coalesce((SELECT runs FROM _incoming WHERE name = id), 0)
               WHERE run = ? AND status = 'done'
               AND id NOT IN (SELECT document FROM _cells WHERE support != 'unsupported' AND producer != 'person')"""
    connection.execute(query, [run])
    connection.unregister("_incoming")


def _ids(connection: Connection, condition: str, values: Sequence[object] = ()) -> set[str]:
    return {name for (name,) in connection.execute(f"SELECT id FROM _documents WHERE {condition}", values).fetchall()}

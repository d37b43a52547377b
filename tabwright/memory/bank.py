"""The shared memory: its DuckDB file, and the search over it."""

import hashlib
import json
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow

from tabwright.core import duck
from tabwright.core.errors import UsageError
from tabwright.core.privacy import private_folder
from tabwright.core.settings import Settings
from tabwright.llm.embedder import embed
from tabwright.memory.entries import KINDS, Entry
from tabwright.memory.index import Index

FORMAT_VERSION = 2
NEAR_DUPLICATE = 0.95
BLOCK = 256
NAME_CHARACTERS = 16
_TABLES = """
CREATE TABLE entries (
    id VARCHAR, kind VARCHAR, scope VARCHAR, text VARCHAR, content VARCHAR, meaning VARCHAR, source VARCHAR,
    seen INTEGER, position BIGINT, shared BOOLEAN DEFAULT true
);
CREATE TABLE vectors (id VARCHAR, embedder VARCHAR, vector BLOB);
"""
# In format 1, runs wrote here too. Only what `memory add` alone could have written stays shared: a run's template
# has a request, its pattern's scope names a model, a review's source is "database: document", and `optimize` wrote
# questions.
_FROM_FORMAT_1 = """
ALTER TABLE entries ADD COLUMN shared BOOLEAN DEFAULT true;
UPDATE entries SET shared = CASE kind
    WHEN 'template' THEN contains(content, '"request": ""}')
    WHEN 'pattern' THEN NOT contains(scope, ' ')
    WHEN 'example' THEN NOT contains(source, ': ')
    ELSE false END;
"""
_MATCHING = """($kind IS NULL OR kind = $kind) AND ($source IS NULL OR source = $source)
               AND ($ids IS NULL OR id IN (SELECT unnest($ids::VARCHAR[])))"""


@dataclass(frozen=True)
class Hit:
    """An entry that a search found, with its cosine similarity to the query."""

    text: str
    content: dict[str, Any]
    similarity: float


class Bank:
    """The memory that all databases share.

    A scope is read once, at its first search. Vectors are made when first needed, and then kept.
    """

    def __init__(self, settings: Settings) -> None:
        self.file = settings.home / "memory.duckdb"
        self._embedder = settings.embedder
        self._lock = threading.RLock()
        self._scopes: dict[tuple[str, str], list[dict[str, Any]]] = {}
        self._indexes: dict[tuple[str, str], Index] = {}

    def add(self, entries: Sequence[Entry]) -> int:
        """Add entries, and return how many were new. Each other one counts as a sighting of an entry that is there."""
        if not entries:
            return 0
        groups: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            groups[entry.kind, entry.scope, entry.meaning].append(entry)
        with self._lock:
            known: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
            with self._open() as connection:
                query = """SELECT id, text, kind, scope, meaning FROM entries
                           WHERE shared AND meaning IN (SELECT unnest(?))"""
                for name, text, *group in connection.execute(query, [[key[2] for key in groups]]).fetchall():
                    known[tuple(group)][name] = text
            texts = {key: known[key] | {entry.id: entry.text for entry in group} for key, group in groups.items()}
            rivals = {name: text for group in texts.values() if len(group) > 1 for name, text in group.items()}
            vectors = self._vectors(rivals)
            new: list[Entry] = []
            sightings: Counter[str] = Counter()
            for key, group in groups.items():
                twins = _twins(list(texts[key]), len(known[key]), vectors)
                sightings.update(twins[entry.id] for entry in group)
                new += {
                    entry.id: entry for entry in group if twins[entry.id] == entry.id and entry.id not in known[key]
                }.values()
            self._write(new, sightings)
            self._unload({key[:2] for key in groups} if new else set())
        return len(new)

    def search(self, kind: str, scope: str, query: str, count: int) -> list[Hit]:
        """Return the `count` entries of a kind and scope that are nearest in meaning to the query, the best first."""
        with self._lock:
            rows = self._rows(kind, scope)
            if not rows:
                return []
            if (kind, scope) not in self._indexes:
                vectors = self._vectors({row["id"]: row["text"] for row in rows})
                name = hashlib.sha256(json.dumps([kind, scope, self._embedder]).encode()).hexdigest()[:NAME_CHARACTERS]
                file = self.file.with_name("index") / f"{name}.hnsw"
                self._indexes[kind, scope] = Index(np.stack([vectors[row["id"]] for row in rows]), file)
            found = self._indexes[kind, scope].nearest(self.embedded([query])[0], min(count, len(rows)))
        return [Hit(rows[at]["text"], json.loads(rows[at]["content"]), score) for at, score in found]

    def lookup(self, kind: str, scope: str, text: str) -> list[Hit]:
        """Return the entries with this very text, for which no embedding model has to be loaded."""
        with self._lock:
            return [Hit(text, json.loads(row["content"]), 1) for row in self._rows(kind, scope) if row["text"] == text]

    def listed(self, kind: str | None = None, source: str | None = None) -> list[dict[str, Any]]:
        """List the entries, or only those of a kind or a source, in the order in which they were added."""
        _check_kind(kind)
        if not self.file.exists():
            return []
        query = f"SELECT id, kind, seen, source, text, shared FROM entries WHERE {_MATCHING} ORDER BY position"
        with self._open() as connection:
            return duck.as_dicts(connection, query, {"kind": kind, "source": source, "ids": None})

    def share(self, ids: list[str] | None, source: str | None) -> int:
        """Let every run recall these entries, which an earlier version wrote by itself, and return their number."""
        if not self.file.exists():
            return 0
        query = f"UPDATE entries SET shared = true, scope = split_part(scope, ' ', 1) WHERE NOT shared AND {_MATCHING}"
        with self._open() as connection:
            [(count,)] = connection.execute(query, {"kind": None, "source": source, "ids": ids}).fetchall()
            self._unload(set(self._scopes))
        return int(count)

    def unshared(self, kind: str, source: str) -> list[dict[str, Any]]:
        """Return the contents of the entries that an earlier version wrote for a database of this name."""
        if not self.file.exists():
            return []
        query = "SELECT content FROM entries WHERE NOT shared AND kind = ? AND source = ? ORDER BY position"
        with self._open() as connection:
            return [json.loads(content) for (content,) in connection.execute(query, [kind, source]).fetchall()]

    def embedded(self, texts: list[str]) -> np.ndarray:
        """Return a unit vector for each text, by the memory's embedding model."""
        return embed(self._embedder, texts)

    def forget(self, ids: list[str] | None, kind: str | None, source: str | None) -> int:
        """Delete the entries that match all that is given, and return their number."""
        _check_kind(kind)
        if not self.file.exists():
            return 0
        with self._open() as connection:
            chosen = {"kind": kind, "source": source, "ids": ids}
            [(count,)] = connection.execute(f"DELETE FROM entries WHERE {_MATCHING}", chosen).fetchall()
            connection.execute("DELETE FROM vectors WHERE id NOT IN (SELECT id FROM entries)")
            for file in self.file.with_name("index").glob("*") if count else ():
                file.unlink(missing_ok=True)
            self._unload(set(self._scopes))
        return int(count)

    def fingerprint(self, scopes: Sequence[tuple[str, str]]) -> str:
        """Return a hash that changes with the entries of these kinds and scopes. It is empty if there are none."""
        with self._lock:
            ids = [row["id"] for scope in scopes for row in self._rows(*scope)]
        return hashlib.sha256(json.dumps([self._embedder, ids]).encode()).hexdigest() if ids else ""

    @contextmanager
    def _open(self) -> Iterator[duck.Connection]:
        with self._lock:
            self._protect()
            with duck.transaction(self.file, "memory", FORMAT_VERSION, _TABLES, {1: _FROM_FORMAT_1}) as connection:
                self.file.chmod(0o600)
                yield connection

    def _protect(self) -> None:
        """Make the memory's folder private, unless it has other uses, since DuckDB gives its log the default mode."""
        home = self.file.parent
        with suppress(OSError):  # Opening the file names the cause.
            if all(path.name.startswith((self.file.name, "index")) for path in home.glob("*")):
                private_folder(home)

    def _unload(self, scopes: set[tuple[str, str]]) -> None:
        for scope in scopes:
            self._scopes.pop(scope, None)
            self._indexes.pop(scope, None)

    def _rows(self, kind: str, scope: str) -> list[dict[str, Any]]:
        if (kind, scope) not in self._scopes:
            rows = []
            if self.file.exists():
                query = (
                    "SELECT id, text, content FROM entries WHERE shared AND (kind, scope) = (?, ?) ORDER BY position"
                )
                with self._open() as connection:
                    rows = duck.as_dicts(connection, query, [kind, scope])
            self._scopes[kind, scope] = rows
        return self._scopes[kind, scope]

    def _vectors(self, texts: dict[str, str]) -> dict[str, np.ndarray]:
        if not texts:
            return {}
        with self._open() as connection:
            connection.register("wanted", pyarrow.table({"id": list(texts)}))
            query = "SELECT id, vector FROM vectors SEMI JOIN wanted USING (id) WHERE embedder = ?"
            saved = connection.execute(query, [self._embedder]).fetchall()
        vectors = {name: np.frombuffer(blob, "<f4") for name, blob in saved}
        if missing := [name for name in texts if name not in vectors]:
            made = self.embedded([texts[name] for name in missing]).astype("<f4")
            vectors.update(zip(missing, made, strict=True))
            with self._open() as connection:
                connection.register("made", pyarrow.table({"id": missing, "vector": [row.tobytes() for row in made]}))
                connection.execute("INSERT INTO vectors SELECT id, ?, vector FROM made", [self._embedder])
        return vectors

    def _write(self, new: list[Entry], sightings: Counter[str]) -> None:
        with self._open() as connection:
            if new:
                [(last,)] = connection.execute("SELECT coalesce(max(position), 0) FROM entries").fetchall()
                rows = [
                    asdict(entry) | {"id": entry.id, "content": json.dumps(entry.content), "seen": 0, "position": at}
                    for at, entry in enumerate(new, last + 1)
                ]
                connection.register("incoming", pyarrow.Table.from_pylist(rows))
                connection.execute("DELETE FROM entries WHERE NOT shared AND id IN (SELECT id FROM incoming)")
                connection.execute("INSERT INTO entries BY NAME FROM incoming ANTI JOIN entries USING (id)")
            connection.register("sighted", pyarrow.table({"id": list(sightings), "times": list(sightings.values())}))
            connection.execute("UPDATE entries SET seen = seen + times FROM sighted WHERE entries.id = sighted.id")
            connection.execute("DELETE FROM vectors WHERE id NOT IN (SELECT id FROM entries)")


def _check_kind(kind: str | None) -> None:
    if kind not in (None, *KINDS):
        raise UsageError(f"--kind takes {', '.join(KINDS)}, not {kind!r}.")


def _twins(names: list[str], stored: int, vectors: dict[str, np.ndarray]) -> dict[str, str]:
    """Map each name to the earlier entry that it merges with, or to itself.

    The first `stored` names stay as they are.
    """
    twins = {name: name for name in names}
    if len(names) == 1:
        return twins
    matrix, kept = np.stack([vectors[name] for name in names]), np.ones(len(names), dtype=bool)
    for start in range(stored, len(names), BLOCK):
        for at, scores in enumerate(matrix[start : start + BLOCK] @ matrix[: start + BLOCK].T, start):
            if (close := np.flatnonzero((scores[:at] >= NEAR_DUPLICATE) & kept[:at])).size:
                twins[names[at]], kept[at] = names[close[0]], False
    return twins

"""What has changed since the last run: each document is skipped, copied, extended or extracted."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tabwright.core.document import Document
from tabwright.core.duck import Connection
from tabwright.core.schema import Table
from tabwright.core.settings import Settings
from tabwright.learned.samples import ROWS, Field, name_of
from tabwright.readers.collection import Collection
from tabwright.readers.parsers import stall_cause
from tabwright.store import database, writer
from tabwright.store.sources import finished_sources
from tabwright.store.writer import Stored, stall_mark, tried_mark

Twin = tuple[str, str, str]
"""An id, its source, and the id of a document with the same content."""
RECIPES = "recipes"


@dataclass(frozen=True)
class Recipe:
    whole: str
    base: str
    """Of all but the schema."""
    root: Table | None


@dataclass
class Plan:
    skipped: int = 0
    pending: set[str] = field(default_factory=set)
    extended: dict[str, set[Field]] = field(default_factory=dict)
    """The fields that are new for each."""
    stored_twins: list[Twin] = field(default_factory=list)
    twins: list[Twin] = field(default_factory=list)
    """Of pending documents."""
    moved: dict[str, str] = field(default_factory=dict)
    given_up: Counter[str] = field(default_factory=Counter)
    """By status: those that the same recipe has failed on."""
    read: Counter[str] = field(default_factory=Counter)
    """The documents in each file that was read."""
    mended: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)

    @property
    def total(self) -> int:
        copies = len(self.stored_twins) + len(self.twins)
        return self.skipped + len(self.pending) + len(self.extended) + copies + self.given_up.total()


class Changes:
    def __init__(self, collection: Collection, settings: Settings) -> None:
        self._collection, self._settings = collection, settings
        self._names = list(collection.locations)
        self._unread: set[str] = set()
        self.stored: dict[str, Stored] = {}

    def documents(self) -> Iterator[Document]:
        """Two never share an id: the later one's is qualified by its file."""
        taken = {name for name, earlier in self.stored.items() if earlier.source in self._unread}
        cause = stall_cause(self._settings.read_timeout)
        for document in self._collection.documents(self._names):
            name, copy = document.id, 1
            while name in taken or _is_anothers(self.stored.get(name), document):
                name = f"{document.source}#{document.id}" + (f"#{copy}" if copy > 1 else "")
                copy += 1
            taken.add(name)
            document = document if name == document.id else replace(document, id=name)
            if document.file and name in self.stored and not self._settings.retry_failed:
                # A file that ran past this deadline before fails at once.
                stalled = replace(document, error=cause, stalled=True)
                document = stalled if self.stored[name].recipe == stall_mark(stalled) else document
            yield document

    def plan(self, db: Path, recipe: Recipe) -> Plan:
        plan, earlier_recipes = Plan(), dict[str, Any]()
        if db.is_file():
            with database.reading(db) as connection:
                plan.skipped = self._pass_over_unchanged(connection, recipe.whole)
                if self._names or self._settings.prune:
                    self.stored = writer.stored_documents(connection)
                    earlier_recipes = database.get_meta(connection, RECIPES) or {}
        added = {
            whole: fields
            for whole, saved in earlier_recipes.items()
            if recipe.root and saved["base"] == recipe.base
            if (fields := added_fields(TypeAdapter(Table).validate_python(saved["root"]), recipe.root))
        }
        self._sort(plan, recipe.whole, added)
        return plan

    def _pass_over_unchanged(self, connection: Connection, recipe: str) -> int:
        finished = finished_sources(connection, recipe)
        self._unread = {n for n in self._names if n in finished and finished[n].stamp == self._collection.stamp(n)}
        self._names = [name for name in self._names if name not in self._unread]
        return sum(finished[name].documents for name in self._unread)

    def _sort(self, plan: Plan, recipe: str, added: dict[str, set[Field]]) -> None:
        done = {earlier.digest: name for name, earlier in self.stored.items() if earlier.recipe == recipe}
        first: dict[str, str] = {}
        unseen, damaged = {name for name, earlier in self.stored.items() if earlier.source not in self._unread}, set()
        for document in self.documents():
            name, digest, earlier = document.id, document.digest, self.stored.get(document.id)
            plan.read[document.source] += 1
            unseen.discard(name)
            if document.error:
                damaged |= {document.source} if name.startswith(document.source) else set()
                plan.pending.add(name)
            elif earlier and (earlier.digest, earlier.recipe) == (digest, recipe):
                plan.skipped += 1
                plan.moved |= {name: document.source} if earlier.source != document.source else {}
            elif earlier and earlier.recipe == tried_mark(document, recipe) and not self._settings.retry_failed:
                plan.given_up[earlier.status] += 1
            elif earlier and earlier.digest == digest and earlier.recipe in added:
                plan.extended[name] = added[earlier.recipe]
            elif digest in done:
                plan.stored_twins.append((name, document.source, done[digest]))
            elif first.setdefault(digest, name) != name:
                plan.twins.append((name, document.source, first[digest]))
            else:
                plan.pending.add(name)
        plan.mended = [name for name in unseen if self.stored[name].source in plan.read and self.stored[name].unread]
        if self._settings.prune:
            # In a file with a line that cannot be read, a missing id may be that line's.
            sources = {self.stored[name].source for name in unseen} - damaged
            sources = {source for source in sources if source in plan.read or self._collection.is_gone(source)}
            plan.gone = [name for name in unseen if self.stored[name].source in sources]


def remember(connection: Connection, recipe: Recipe) -> None:
    """So that a later schema can tell what it adds to this one."""
    known = database.get_meta(connection, RECIPES) or {}
    if recipe.root and recipe.whole not in known:
        used = {own for (own,) in connection.execute("SELECT DISTINCT recipe FROM _documents").fetchall()}
        known = {whole: saved for whole, saved in known.items() if whole in used}
        database.set_meta(
            connection, RECIPES, known | {recipe.whole: {"base": recipe.base, "root": asdict(recipe.root)}}
        )


def added_fields(old: Table, new: Table) -> set[Field]:
    """Empty unless the new schema only adds columns or tables. Rows without a key are read again whole."""
    if not _only_grew(old, new):
        return set()
    fields = {("", column.name) for column in new.columns if column not in old.columns}
    for table in new.children:
        earlier = next((child for child in old.children if child.name == table.name), None)
        if earlier and table.key and earlier.children == table.children:
            fields |= {(table.name, column.name) for column in table.columns if column not in earlier.columns}
        elif earlier != table:
            fields.add((name_of(table), ROWS))
    return fields


def _only_grew(old: Table, new: Table) -> bool:
    same = replace(old, columns=(), children=()) == replace(new, columns=(), children=())
    return (
        same
        and set(old.columns) <= set(new.columns)
        and all(any(_only_grew(child, other) for other in new.children) for child in old.children)
    )


def _is_anothers(earlier: Stored | None, document: Document) -> bool:
    # The same id and text in another file is the same document, moved.
    return earlier is not None and earlier.source != document.source and earlier.digest != document.digest

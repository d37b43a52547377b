"""What a run learned is kept in its database, so that the next run with the same recipe starts from it.

So are a tagger's weights, which hold what its documents taught it: they go when the database does.
"""

from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from tabwright.core.duck import Connection
from tabwright.core.settings import Settings
from tabwright.extractors.learned import Learned
from tabwright.extractors.tagger.tagging import Tagger
from tabwright.store import database
from tabwright.store.meta import get_meta, set_meta

# In a schema of its own, so that it is never taken for one of the user's tables.
_TAGGERS = "_learned._taggers"
_CREATE_TAGGERS = f"""CREATE SCHEMA IF NOT EXISTS _learned;
    CREATE TABLE IF NOT EXISTS {_TAGGERS}
    (key VARCHAR, digest VARCHAR, network BLOB, vocabulary VARCHAR, teachers VARCHAR[])"""


def key_of(kind: str) -> str:
    """Return the key in `_meta` of what was learned for one of several schemas, or for the only one."""
    return f"learned {kind}".strip()


class LearnedStore:
    """A database's learned extractors. The weights of a tagger that was `given` stay in its program."""

    def __init__(self, settings: Settings, recipe: str, given: Learned, kind: str = "") -> None:
        self._key = key_of(kind)
        self._settings, self._recipe, self._given = settings, recipe, given

    def load(self) -> Learned:
        """Return what earlier runs learned under this recipe, or else a copy of what was given."""
        with database.writing(self._settings.db) as connection:
            _move_from_cache(connection, self._settings.cache)
            saved = get_meta(connection, self._key)
            if not saved or saved["recipe"] != self._recipe or self._settings.learn is False:
                return self._given.model_copy(update={"layouts": deepcopy(self._given.layouts)})
            learned = Learned.model_validate(saved["extractors"] | {"target_precision": self._given.target_precision})
            if learned.tagger:
                learned.tagger = _with_weights(connection, self._key, learned.tagger) or self._given.tagger
        return learned

    def save(self, learned: Learned) -> None:
        """Store the extractors in place of the earlier ones."""
        tagger, given = learned.tagger, self._given.tagger
        is_given = tagger and given and tagger.digest == given.digest
        with database.writing(self._settings.db) as connection:
            _keep_weights(connection, self._key, None if is_given else tagger)
            set_meta(connection, self._key, {"recipe": self._recipe, "extractors": learned.model_dump(mode="json")})


def drop_taggers_of_pruned(connection: Connection, cache: Path) -> None:
    """After a prune, delete each tagger that a document taught which is gone, or whose teachers are not known."""
    _move_from_cache(connection, cache)
    if _has_taggers(connection):
        connection.execute(
            f"""DELETE FROM {_TAGGERS} WHERE len(teachers) = 0 OR key IN (
                SELECT key FROM (SELECT key, unnest(teachers) AS teacher FROM {_TAGGERS})
                ANTI JOIN _documents ON teacher = sha256(text))"""
        )


def _has_taggers(connection: Connection) -> bool:
    return bool(connection.execute("FROM duckdb_tables() WHERE schema_name = '_learned'").fetchall())


def _with_weights(connection: Connection, key: str, tagger: Tagger) -> Tagger | None:
    """Return the tagger with its weights, or None if the database does not have them."""
    query = f"SELECT network, vocabulary FROM {_TAGGERS} WHERE key = ? AND digest = ?"
    rows = connection.execute(query, [key, tagger.digest]).fetchall() if _has_taggers(connection) else []
    return tagger.holding(*rows[0]) if rows else None


def _keep_weights(connection: Connection, key: str, tagger: Tagger | None) -> None:
    """Make this tagger's weights the only ones under the key."""
    if tagger:
        connection.execute(_CREATE_TAGGERS)
    elif not _has_taggers(connection):
        return
    connection.execute(f"DELETE FROM {_TAGGERS} WHERE key = ? AND digest != ?", [key, tagger.digest if tagger else ""])
    if tagger and not connection.execute(f"SELECT 1 FROM {_TAGGERS} WHERE key = ?", [key]).fetchall():
        row = [key, tagger.digest, *tagger.weights, tagger.teachers]
        connection.execute(f"INSERT INTO {_TAGGERS} VALUES (?, ?, ?, ?, ?)", row)


def _move_from_cache(connection: Connection, cache: Path) -> None:
    """Take this database's weights out of the cache, where earlier releases kept them."""
    if not (folder := cache / "taggers").is_dir():
        return
    for (key,) in connection.execute("SELECT key FROM _meta WHERE starts_with(key, ?)", [key_of("")]).fetchall():
        if tagger := Learned.model_validate(get_meta(connection, key)["extractors"]).tagger:
            files = tagger.files(folder)
            with suppress(OSError, ValueError):  # Without its weights, a tagger is learned again.
                tagger.load(folder)
                _keep_weights(connection, key, tagger)
            for path in files:
                with suppress(OSError):
                    path.unlink()

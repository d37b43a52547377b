"""The entries of one database, held for one run and searched like the shared ones."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from tabwright.memory.bank import Hit
from tabwright.memory.entries import Entry


class OwnMemory:
    """The memory of one database.

    Of the entries with one text, the first stands. Vectors are made when first needed, and are never saved.
    """

    def __init__(self, embed: Callable[[list[str]], np.ndarray]) -> None:
        self._embed, self._lock = embed, threading.Lock()
        self._scopes: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
        self._vectors: dict[str, np.ndarray] = {}

    @property
    def entries(self) -> list[Entry]:
        with self._lock:
            return [entry for scope in self._scopes.values() for entry in scope.values()]

    def add(self, entries: Iterable[Entry]) -> None:
        with self._lock:
            for entry in entries:
                self._scopes[entry.kind, entry.scope].setdefault(entry.text, entry)

    def lookup(self, kind: str, scope: str, text: str) -> list[Hit]:
        """Return the entry with this very text, if there is one, as a list."""
        with self._lock:
            entry = self._scopes[kind, scope].get(text)
        return [Hit(text, entry.content, 1)] if entry else []

    def search(self, kind: str, scope: str, query: str, count: int) -> list[Hit]:
        """Return the `count` entries of a kind and scope that are nearest in meaning to the query, the best first."""
        with self._lock:
            entries = list(self._scopes[kind, scope].values())
            if missing := [entry.text for entry in entries if entry.text not in self._vectors]:
                self._vectors.update(zip(missing, self._embed(missing), strict=True))
        if not entries:
            return []
        scores = np.stack([self._vectors[entry.text] for entry in entries]) @ self._embed([query])[0]
        nearest = np.argsort(-scores, kind="stable")[:count]
        return [Hit(entries[at].text, entries[at].content, float(scores[at])) for at in nearest]

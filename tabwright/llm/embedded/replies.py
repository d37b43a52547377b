"""The embedded model's replies on disk, so that an experiment pays only for the questions that it changes."""

import json
import sqlite3
import threading
from pathlib import Path
from typing import Any

from tabwright.core.errors import TabwrightError
from tabwright.core.privacy import private_file

BUSY_SECONDS = 60


class SavedReplies:
    """One model's replies in the cache folder, each under the digest of its request."""

    def __init__(self, cache: Path, model: str) -> None:
        self._model = model
        self._lock = threading.Lock()
        path = cache / "replies-2.sqlite"
        try:
            private_file(path)
            self._db = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False, isolation_level=None)
            self._db.execute("PRAGMA synchronous = OFF")
            self._db.execute("CREATE TABLE IF NOT EXISTS replies (model, request, reply, PRIMARY KEY (model, request))")
        except (OSError, sqlite3.Error) as error:
            raise TabwrightError(f"The saved replies in {path} cannot be used ({error}); delete the file.") from error

    def get(self, request: bytes) -> dict[str, Any] | None:
        with self._lock:
            query = "SELECT reply FROM replies WHERE model = ? AND request = ?"
            row = self._db.execute(query, (self._model, request)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, request: bytes, reply: dict[str, Any]) -> None:
        with self._lock:
            self._db.execute("REPLACE INTO replies VALUES (?, ?, ?)", (self._model, request, json.dumps(reply)))

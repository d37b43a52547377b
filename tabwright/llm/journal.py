"""The replies for documents that are not stored yet, so that a run that is killed has not paid for them in vain."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from dspy import lm15

from tabwright.core.errors import TabwrightError

owner: ContextVar[str] = ContextVar("owner", default="")
"""The id of the document that is being worked on."""


class Journal:
    """Each reply of an earlier run is given once, so that asking again about a bad one reaches the model."""

    def __init__(self, db: Path) -> None:
        self._path = Path(f"{db}.replies")
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._earlier: set[bytes] = set()

    def replay(self, model: str, request: lm15.Request) -> lm15.Response | None:
        key = _key(model, request)
        with self._open() as connection:
            if key not in self._earlier:
                return None
            self._earlier.remove(key)
            row = connection.execute("SELECT reply FROM replies WHERE request = ?", [key]).fetchone()
        if not row:
            return None
        text, finish, tokens = json.loads(row[0])
        return lm15.Response(
            id=None,
            model=request.model,
            message=lm15.Message.assistant(text or " "),
            finish_reason=finish,
            usage=lm15.Usage(input_tokens=0, output_tokens=0),
            logprobs=tuple(lm15.TokenLogprob(token=token, logprob=logprob) for token, logprob in tokens) or None,
        )

    def record(self, model: str, request: lm15.Request, response: lm15.Response) -> None:
        tokens = [(token.token, token.logprob) for token in response.logprobs or ()]
        reply = json.dumps([response.message.text or "", response.finish_reason, tokens])
        with self._open() as connection:
            connection.execute("REPLACE INTO replies VALUES (?, ?, ?)", [_key(model, request), owner.get(), reply])

    def forget(self, documents: Sequence[str]) -> None:
        if self._connection:
            with self._open() as connection:
                query = "DELETE FROM replies WHERE document IN (SELECT value FROM json_each(?))"
                connection.execute(query, [json.dumps(documents)])

    def close(self, finished: bool) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            for ending in ("", "-wal", "-shm") if finished else ():
                Path(f"{self._path}{ending}").unlink(missing_ok=True)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                if not self._connection:
                    self._connection = sqlite3.connect(self._path, check_same_thread=False, isolation_level=None)
                    self._connection.executescript(
                        """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                           CREATE TABLE IF NOT EXISTS replies (request PRIMARY KEY, document, reply)"""
                    )
                    self._earlier = {key for (key,) in self._connection.execute("SELECT request FROM replies")}
                yield self._connection
        except sqlite3.Error as error:
            raise TabwrightError(f"{self._path} cannot be used ({error}); free some space, or delete it.") from error


def _key(model: str, request: lm15.Request) -> bytes:
    asked = [model, request.system, [message.text for message in request.messages], request.config.response_format]
    return hashlib.sha256(json.dumps(asked).encode()).digest()

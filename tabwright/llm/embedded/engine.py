"""A DSPy engine backed by the embedded model's process."""

import base64
import hashlib
import itertools
import json
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
from dspy import lm15

from tabwright.core.child import Child
from tabwright.core.errors import DocumentError, TabwrightError, TooLongError
from tabwright.core.profile import ModelProfile
from tabwright.core.settings import Settings
from tabwright.core.usage import Usage
from tabwright.llm.embedded.weights import WORKER, Notify, config_of, prepared

CONTEXT_TOKENS, REPLY_TOKENS = 8192, 2048
REMEMBERED_REPLIES = 4096
_lasting: dict[Path, "EmbeddedEngine"] = {}
DEFAULT_REPLY_TOKENS = 1024
"""The room for a reply, where the request sets no limit."""


class EmbeddedEngine:
    """The parent of the embedded model's process.

    The constructor returns at once; the first calls wait for the model to load.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.loaded: Future[None] = Future()
        context = min(config_of(folder).get("max_position_embeddings", CONTEXT_TOKENS), CONTEXT_TOKENS)
        profile = ModelProfile(context, REPLY_TOKENS, spans=True, logprobs=True, sorts=False)
        self.profile = profile.preset("narrow")
        self._worker = Child([*WORKER, "serve", str(folder), str(context)], keeps_errors=True)
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._pending: dict[int, Future[dict[str, Any]]] = {}
        self._asked: dict[bytes, Future[dict[str, Any]]] = {}
        self._failure: TabwrightError | None = None
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def complete(self, request: lm15.Request) -> tuple[lm15.Response, float | None]:
        """Return the model's reply, and its price, which is 0."""
        config = request.config
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages += [{"role": message.role, "content": message.text or ""} for message in request.messages]
        shape = (config.response_format or {}).get("schema")
        reply, fresh = self._ask(
            {
                "messages": messages,
                "shape": shape,
                "max_tokens": config.max_tokens or DEFAULT_REPLY_TOKENS,
                "temperature": config.temperature or 0,
                "seed": config.seed or 0,
            }
        )
        _check(reply)
        usage = lm15.Usage(
            input_tokens=reply["prompt_tokens"],
            output_tokens=reply["reply_tokens"],
            cache_read_tokens=reply.get("cached_tokens"),
        )
        response = lm15.Response(
            id=None,
            model=request.model,
            message=lm15.Message.assistant(reply["text"] or " "),
            finish_reason="length" if reply["cut_off"] else "stop",
            usage=usage if fresh else lm15.Usage(input_tokens=0, output_tokens=0),
            logprobs=tuple(lm15.TokenLogprob(token=token, logprob=logprob) for token, logprob in reply["tokens"]),
        )
        return response, 0.0

    def states(self, opening: str, pieces: list[str]) -> tuple[np.ndarray, Usage]:
        """Return a row of the model's states for each piece of a text that follows an opening, and what that took."""
        reply, fresh = self._ask({"opening": opening, "pieces": pieces})
        _check(reply)
        spent = Usage(1, reply["prompt_tokens"], 0, 0.0, reply["cached_tokens"]) if fresh else Usage()
        return np.frombuffer(base64.b64decode(reply["text"]), np.float16).reshape(len(pieces), -1), spent

    def keep_open(self) -> None:
        """Keep the model loaded until this process ends, for every run in it: two copies may not fit in memory."""
        _lasting[self._folder] = self

    def close(self) -> None:
        if self in _lasting.values():
            return
        self._worker.close()
        self._listener.join()

    def _ask(self, request: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """Return the reply to a request, and whether this engine is asked it for the first time.

        Decoding is repeatable, so a question that a collection keeps raising is answered once. A failure is not kept.
        """
        digest = hashlib.sha256(json.dumps(request).encode()).digest()
        with self._lock:
            if self._failure:
                raise self._failure
            earlier = self._asked.get(digest)
            if earlier is None:
                number = next(self._ids)
                future = self._pending[number] = self._asked[digest] = Future()
                if len(self._asked) > REMEMBERED_REPLIES:
                    del self._asked[next(iter(self._asked))]
        if earlier:
            return earlier.result(), False
        self._worker.send({"id": number, **request})  # If the process is gone, the listener tells every caller why.
        reply = future.result()
        if "text" not in reply or "pieces" in request:  # States are too large to keep in memory.
            with self._lock:
                self._asked.pop(digest, None)
        return reply, True

    def _listen(self) -> None:
        """Hand each reply to its caller. When the process ends, tell every caller why."""
        for reply in self._worker.messages():
            if "loaded" in reply:
                self.loaded.set_result(None)
                continue
            with self._lock:
                self._pending.pop(reply["id"]).set_result(reply)
        if _lasting.get(self._folder) is self:
            del _lasting[self._folder]
        with self._lock:
            self._failure = TabwrightError(f"The embedded model stopped: {self._worker.last_error}")
            for future in self._pending.values():
                future.set_exception(self._failure)


def _check(reply: dict[str, Any]) -> None:
    """Raise the error that a reply of the model's process reports, if it does."""
    if "overflow" in reply:
        raise TooLongError(reply["overflow"])
    if "error" in reply:
        raise DocumentError(f"the embedded model refused the request: {reply['error']}")


def open_embedded(settings: Settings, notify: Notify) -> EmbeddedEngine:
    """Prepare and start the model that the settings name, unless it is being kept open."""
    folder = prepared(settings.model, settings.cache, notify)
    return _lasting.get(folder) or EmbeddedEngine(folder)

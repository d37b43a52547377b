"""The HTTP connections to a model's server."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from dspy import lm15
from dspy._vendor.lm15 import transports
from dspy._vendor.lm15.errors import map_http_error

TIMEOUT_SECONDS = 300
LOOKUP_SECONDS = 10
SHOWN_BODY_CHARACTERS = 200


class Transport(transports.StdlibTransport):
    """A pool of connections that keeps the body of an error, of which lm15 drops all that is not in OpenAI's form."""

    def __init__(self, connections: int) -> None:
        super().__init__(read_timeout=TIMEOUT_SECONDS, max_connections=connections)
        self._last = threading.local()

    def stream(self, request: Any) -> Any:
        response = super().stream(request)
        self._last.error = b""
        if response.status < HTTPStatus.BAD_REQUEST:
            return response
        self._last.error = response.read()
        head = {name: getattr(response, name) for name in ("status", "reason", "headers", "http_version")}
        return transports.TransportResponse(**head, chunks=iter([self._last.error]), release=lambda _: None)

    @contextmanager
    def error_bodies(self) -> Iterator[None]:
        """Give a provider's error that is raised within this context the attribute `body`."""
        try:
            yield
        except lm15.ProviderError as error:
            error.body = getattr(self._last, "error", b"").decode(errors="replace")
            raise

    def json(self, url: str, key: str | None, body: Any = None, seconds: float = LOOKUP_SECONDS) -> dict[str, Any]:
        """Send a GET, or a POST of the body if there is one, and return the JSON object of the reply."""
        headers = [("Content-Type", "application/json"), *([("Authorization", f"Bearer {key}")] if key else [])]
        method, content = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
        try:
            with self.stream(transports.TransportRequest(method, url, headers, content, read_timeout=seconds)) as reply:
                status, text = reply.status, reply.read().decode(errors="replace")
        except transports.TransportError as error:
            raise lm15.TransportError(str(error)) from error
        try:
            value = json.loads(text)
        except ValueError:
            value = None
        if status < HTTPStatus.BAD_REQUEST and isinstance(value, dict):
            return value
        cause = value.get("error", text) if isinstance(value, dict) else text[:SHOWN_BODY_CHARACTERS]
        raise map_http_error(status, str(cause))

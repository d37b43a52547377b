"""The one door to every model: it counts what is spent, and says what each failure means for the run."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import dspy
from dspy import lm15
from dspy.utils import exceptions as dspy_errors

from tabwright.core.errors import DocumentError, TabwrightError, TooLongError
from tabwright.core.settings import Settings
from tabwright.core.usage import Usage
from tabwright.llm.adapter import CompactAdapter
from tabwright.llm.embedded import EmbeddedEngine
from tabwright.llm.hosted import HostedEngine, is_hosted
from tabwright.llm.replies import SavedReplies
from tabwright.llm.weights import Notify, identity, prepared

RETRIES = 3
_ENDS_THE_RUN = (
    dspy_errors.LMAuthError,
    dspy_errors.LMBillingError,
    dspy_errors.LMConfigurationError,
    dspy_errors.LMUnsupportedModelError,
    ImportError,
)
_OVERFLOW = re.compile(r"context.{0,20}(size|length|window)|too (long|many tokens)|maximum.{0,20}tokens", re.IGNORECASE)


class Engine(Protocol):
    def complete(self, request: lm15.Request) -> tuple[lm15.Response, float | None]:
        """The reply, and its price in dollars if that is known."""

    def close(self) -> None: ...


class Gateway:
    supports_response_schema = True
    supported_params = frozenset({"response_format"})

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.embedded = isinstance(engine, EmbeddedEngine)
        self.usage = Usage()
        self._engine = engine
        self._settings = settings
        self._lock = threading.Lock()
        self._failure: TabwrightError | None = None
        self._lm = dspy.LM("tabwright", engine=self, cache=False, num_retries=RETRIES)
        self._adapter = CompactAdapter(bare=self.embedded, explain=self._explained)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with dspy.context(lm=self._lm, adapter=self._adapter, disable_history=True, trace=None):
            yield

    def check_open(self) -> None:
        if self._failure:
            raise self._failure

    def complete(self, request: lm15.Request) -> lm15.Response:
        self.check_open()
        try:
            response, cost = self._engine.complete(request)
        except TabwrightError as error:
            self._failure = self._failure or error
            raise
        with self._lock:
            usage = self.usage
            usage.model_calls += not self.embedded or bool(response.usage.input_tokens)
            usage.prompt_tokens += response.usage.input_tokens or 0
            usage.reply_tokens += response.usage.output_tokens or 0
            usage.cost = None if cost is None or usage.cost is None else usage.cost + cost
        if response.finish_reason == "length":
            # DSPy would repair the JSON and take half a reply for a whole one.
            raise TooLongError("the model's reply was cut off")
        return response

    def close(self) -> None:
        self._failure = self._failure or TabwrightError("The run was stopped.")
        self._engine.close()

    def _explained(self, error: Exception) -> Exception:
        """Our own error for one that outlasted DSPy's retries."""
        if isinstance(error.__cause__, TabwrightError | DocumentError):
            return error.__cause__
        message = self._without_keys(" ".join(str(getattr(error, "message", error)).split()))[:400]
        refused = isinstance(error, dspy_errors.LMInvalidRequestError)
        if isinstance(error, dspy_errors.ContextWindowExceededError) or (refused and _OVERFLOW.search(message)):
            return TooLongError("the text is too long for the model")
        never_reached = isinstance(error, dspy_errors.LMTransportError) and not self.usage.model_calls
        if isinstance(error, _ENDS_THE_RUN) or never_reached or getattr(error, "status", None) == 404:
            self._failure = TabwrightError(f"Model {self._settings.model} cannot be used: {message}")
            return self._failure
        return DocumentError(f"the model call failed: {message}")

    def _without_keys(self, message: str) -> str:
        keys = [value for name, value in os.environ.items() if name.endswith("API_KEY") and len(value) > 7]
        if self._settings.api_key:
            keys.append(self._settings.api_key.get_secret_value())
        for key in keys:
            message = message.replace(key, "***")
        return re.sub(r"(?<=://)[^/\s]+@", "", message)


def open_gateway(settings: Settings, notify: Notify) -> Gateway:
    if not is_hosted(settings):
        saved = SavedReplies(settings.cache, identity(settings.model)) if settings.reuse_replies else None
        return Gateway(EmbeddedEngine(prepared(settings.model, settings.cache, notify), saved), settings)
    try:
        return Gateway(HostedEngine(settings), settings)
    except (dspy_errors.LMError, ImportError, ValueError) as error:
        raise TabwrightError(f"Model {settings.model} cannot be used: {error}") from error

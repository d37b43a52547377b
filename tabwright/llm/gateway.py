"""The one door to every model: it counts what is spent, and says what each failure means for the run."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

import dspy
from dspy import lm15
from dspy.utils import exceptions as dspy_errors

from tabwright.core.errors import CALL_FAILED, CutOffError, DocumentError, TabwrightError, TooLongError
from tabwright.core.profile import ModelProfile
from tabwright.core.remote import without_credentials
from tabwright.core.settings import Settings
from tabwright.core.usage import Usage
from tabwright.llm.adapter import CompactAdapter
from tabwright.llm.budget import Budget, over_cap
from tabwright.llm.embedded import EmbeddedEngine, open_embedded
from tabwright.llm.hosted import HostedEngine, is_hosted
from tabwright.llm.journal import Journal
from tabwright.llm.prices import token_prices
from tabwright.llm.weights import Notify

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
        self._meter: ContextVar[Usage | None] = ContextVar("meter", default=None)
        self.budget: Budget | None = None
        self.journal: Journal | None = None
        self._name = f"{settings.model} {settings.base_url}"
        self._prices = (
            token_prices(settings, hosted=True)
            if settings.prompt_price is not None or settings.reply_price is not None
            else None
        )
        # Under a cap, a call waits its turn before it is allowed, or all that wait would be.
        capped = settings.max_cost or settings.max_tokens
        self._turns = threading.Semaphore(settings.concurrency) if capped else nullcontext()
        self.lm = dspy.LM("tabwright", engine=self, cache=False, num_retries=0)
        self.adapter = CompactAdapter(bare=self.embedded, explain=self._explained)

    def __deepcopy__(self, memo: object) -> "Gateway":
        return self  # Optimizers copy the LM, and all copies share one door.

    @property
    def profile(self) -> ModelProfile:
        """What the model can do, as far as is known now."""
        assumed = ModelProfile(spans=True, logprobs=True, context_tokens=4096) if self.embedded else ModelProfile()
        return getattr(self._engine, "profile", assumed)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with dspy.context(lm=self.lm, adapter=self.adapter, profile=self.profile, disable_history=True, trace=None):
            yield

    @contextmanager
    def metered(self) -> Iterator[Usage]:
        """What the calls made within this context spend."""
        usage = Usage()
        token = self._meter.set(usage)
        try:
            yield usage
        finally:
            self._meter.reset(token)

    @property
    def reused_replies(self) -> int:
        return self._engine.reused if isinstance(self._engine, EmbeddedEngine) else 0

    def check_open(self) -> None:
        if self._failure:
            raise self._failure

    def complete(self, request: lm15.Request) -> lm15.Response:
        self.check_open()
        response = self.journal.replay(self._name, request) if self.journal else None
        if not response:
            with self._turns:
                response = self._paid_for(request)
        if response.finish_reason == "length":
            # DSPy would repair the JSON and take half a reply for a whole one.
            raise CutOffError("the model's reply was cut off")
        return response

    def _paid_for(self, request: lm15.Request) -> lm15.Response:
        if cap := over_cap(self.usage, self._settings):
            raise cap
        if self.budget:
            self.budget.take()
        try:
            response, cost = self._engine.complete(request)
        except TabwrightError as error:
            self._failure = self._failure or error
            raise
        repeated = self.embedded and not response.usage.input_tokens
        if repeated and self.budget:
            self.budget.give_back()
        if self.journal:
            self.journal.record(self._name, request, response)
        prompt, reply = response.usage.input_tokens or 0, response.usage.output_tokens or 0
        cost = prompt * self._prices[0] + reply * self._prices[1] if self._prices else cost
        self.count(Usage(int(not repeated), prompt, reply, cost))
        return response

    def count(self, spent: Usage) -> None:
        with self._lock:
            for usage in filter(None, (self.usage, self._meter.get())):
                usage.add(spent)

    def reply_to(self, message: lm15.Message) -> str:
        """For a question that is no signature's, such as one about a picture."""
        try:
            with self.in_use():
                return str(self.lm(lm15.Request(self.lm.model, (message,))).message.text or "")
        except (dspy_errors.LMError, ImportError) as error:
            raise self._explained(error) from error

    def close(self) -> None:
        self._failure = self._failure or TabwrightError("The run was stopped.")
        self._engine.close()

    def _explained(self, error: Exception) -> Exception:
        """Our own error for one that outlasted the retries."""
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
        return DocumentError(f"{CALL_FAILED}: {message}")

    def _without_keys(self, message: str) -> str:
        keys = [value for name, value in os.environ.items() if name.endswith("API_KEY") and len(value) > 7]
        if self._settings.api_key:
            keys.append(self._settings.api_key.get_secret_value())
        for key in keys:
            message = message.replace(key, "***")
        return without_credentials(message)


def open_gateway(settings: Settings, notify: Notify) -> Gateway:
    if not is_hosted(settings):
        return Gateway(open_embedded(settings, notify), settings)
    try:
        return Gateway(HostedEngine(settings, notify), settings)
    except (dspy_errors.LMError, ImportError, ValueError) as error:
        raise TabwrightError(f"Model {settings.model} cannot be used: {error}") from error

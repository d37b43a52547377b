"""A DSPy engine for hosted models and OpenAI-compatible servers."""

import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from typing import Any

import dspy
from dspy import lm15
from dspy._vendor.lm15.router import LITELLM_PROVIDER_PREFIXES
from dspy.utils.exceptions import LMInvalidRequestError, LMUnsupportedFeatureError

from tabwright.core.errors import TabwrightError
from tabwright.core.settings import Settings
from tabwright.llm.traffic import Traffic

TIMEOUT_SECONDS = 300
# DSPy reaches the last few through LiteLLM, and says so if that is not installed.
PROVIDERS = {*LITELLM_PROVIDER_PREFIXES, "bedrock", "cohere", "databricks", "mistral", "vertex_ai", "vllm"}
_ABOUT_FORMAT = re.compile(r"response_format|json_schema|structured output|grammar", re.IGNORECASE)


def is_hosted(settings: Settings) -> bool:
    return bool(settings.base_url) or (_names_provider(settings.model) and not os.path.exists(settings.model))


def _names_provider(model: str) -> bool:
    return "/" in model and model.split("/")[0] in PROVIDERS


class _PricedLM(dspy.LM):
    """Keeps the price of this thread's last call in place of a history of all calls."""

    last = threading.local()

    def update_history(self, entry: dict[str, Any]) -> None:
        self.last.cost = entry["cost"]


class HostedEngine:
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        model, connection = settings.model, dict[str, Any](timeout=TIMEOUT_SECONDS)
        key = settings.api_key.get_secret_value() if settings.api_key else None
        if settings.base_url:
            model = model if _names_provider(model) else f"openai/{model}"
            connection["api_base"] = settings.base_url
            if model.startswith("openai/"):
                connection["model_type"] = "chat"
                key = key or os.environ.get("OPENAI_API_KEY") or "unused"
        self._lm = _PricedLM(model, cache=False, num_retries=0, api_key=key, **connection)
        probe = lm15.Request(model, (lm15.Message.user("Reply with OK."),))
        self._traffic = Traffic(settings.concurrency, lambda: self._in_best_form(probe), notify)
        self._closed: Future[Any] = Future()
        self._takes_schema = True
        self._takes_temperature = bool(settings.base_url) or not self._lm.supports_reasoning

    def complete(self, request: lm15.Request) -> tuple[lm15.Response, float | None]:
        """Sent from a thread of its own, so that a run that is stopped need not wait for the server."""
        reply: Future[Any] = Future()

        def send() -> None:
            try:
                reply.set_result(self._traffic.call(lambda: self._in_best_form(request)))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=copy_context().run, args=(send,), daemon=True).start()
        wait([reply, self._closed], return_when=FIRST_COMPLETED)
        if not reply.done():
            raise TabwrightError("The run was stopped.")
        response, cost = reply.result()
        return response, cost

    def close(self) -> None:
        with suppress(InvalidStateError):
            self._closed.set_result(None)
            self._traffic.close()
            self._lm.close()

    def _in_best_form(self, request: lm15.Request) -> tuple[lm15.Response, float | None]:
        if self._closed.done():
            raise TabwrightError("The run was stopped.")
        with dspy.context(disable_history=False):
            with_schema = self._takes_schema
            try:
                return self._send(request, with_schema)
            except (LMInvalidRequestError, LMUnsupportedFeatureError) as error:
                if not with_schema or not _ABOUT_FORMAT.search(str(error)):
                    raise
                self._takes_schema = False  # The prompt describes the reply as well.
                return self._send(request, with_schema=False)

    def _send(self, request: lm15.Request, with_schema: bool) -> tuple[lm15.Response, float | None]:
        config = replace(
            request.config,
            max_tokens=None,  # A reasoning model spends an unknown number of tokens before it answers.
            temperature=(request.config.temperature or 0.0) if self._takes_temperature else None,
            response_format=request.config.response_format if with_schema else None,
        )
        response = self._lm(replace(request, model=self._lm.model, config=config))
        return response, self._lm.last.cost

"""The Prefect flow: one task for each batch of documents, and one writer."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from tabwright.flows.server import TemporaryServer, temporary_server

Spread = Callable[[Iterable[Any], Callable[[Any], Any], Callable[[Any], None], int], None]
"""Takes batches, the work on one, what to do with its outcome, and how many to work on at once. Keeps their order."""
_body: ContextVar[Callable[[], None]] = ContextVar("body")
_problem: ContextVar[Callable[[], str | None] | None] = ContextVar("problem", default=None)


class RunFailedError(Exception):
    """Gives the flow run of work that finished, but went wrong, the state Failed."""


@contextmanager
def failing_on(problem: Callable[[], str | None]) -> Iterator[None]:
    """A flow that ends within this is Failed in Prefect if there is a problem. Its caller goes on."""
    token = _problem.set(problem)
    try:
        yield
    finally:
        _problem.reset(token)


def start_server() -> TemporaryServer | None:
    """None if the user has a Prefect server of their own."""
    if "prefect" not in sys.modules:
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    from prefect.settings import get_current_settings

    return None if get_current_settings().api.url else temporary_server()


def fan_out(
    name: str, body: Callable[[Spread], None], abort: Callable[[], None], workers: Any, server: TemporaryServer | None
) -> None:
    """`workers` is a number of threads, or a task runner. Prefect stores neither documents nor keys."""
    from prefect import flow, task
    from prefect.cache_policies import NO_CACHE
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_KEY, PREFECT_API_URL, temporary_settings
    from prefect.task_runners import ThreadPoolTaskRunner

    # Prefect would search a plain argument or result, cell by cell, for futures; so both are closures.
    @task(name=f"{name}-batch", cache_policy=NO_CACHE, persist_result=False)
    def run_batch(work: Any) -> Callable[[], Any]:
        outcome = work()
        return lambda: outcome

    def spread(batches: Iterable[Any], work: Callable[[Any], Any], commit: Callable[[Any], None], at_once: int) -> None:
        running: deque[Any] = deque()
        for batch in batches:
            running.append(run_batch.submit(lambda batch=batch: work(batch)))
            if len(running) >= at_once:
                commit(running.popleft().result()())
        while running:
            commit(running.popleft().result()())

    runner: Any = ThreadPoolTaskRunner(max_workers=workers) if isinstance(workers, int) else workers

    def run_all() -> None:
        try:
            body(spread)
        except BaseException:
            abort()  # Prefect waits for running tasks before it lets an error out.
            raise
        if (check := _problem.get()) and (problem := check()):
            raise RunFailedError(problem)

    with suppress(RunFailedError), ExitStack() as stack:
        if server:
            own: dict[Any, str] = {PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.password}
            stack.enter_context(temporary_settings(own, restore_defaults={PREFECT_API_KEY}))
        stack.callback(_body.reset, _body.set(run_all))
        flow(name=f"tabwright-{name}", task_runner=runner, persist_result=False)(_run_body)()


def _run_body() -> None:
    """A cluster's workers are sent the flow, so it must not hold on to the run."""
    _body.get()()

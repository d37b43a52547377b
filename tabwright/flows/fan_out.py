"""The Prefect flow: one task for each batch of documents, and one writer."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, TypeVar

from tabwright.flows.server import TemporaryServer, temporary_server

Batch = TypeVar("Batch")
Outcome = TypeVar("Outcome")


def start_server() -> TemporaryServer | None:
    """None if the user has a Prefect server of their own."""
    if "prefect" not in sys.modules:
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    from prefect.settings import get_current_settings

    return None if get_current_settings().api.url else temporary_server()


def fan_out(
    name: str,
    batches: Iterable[Batch],
    work: Callable[[Batch], Outcome],
    commit: Callable[[Outcome], None],
    abort: Callable[[], None],
    in_flight: int,
    server: TemporaryServer | None,
) -> None:
    """Outcomes are committed in order. Neither documents nor keys pass through Prefect's parameters."""
    from prefect import flow, task
    from prefect.cache_policies import NO_CACHE
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_KEY, PREFECT_API_URL, temporary_settings
    from prefect.task_runners import ThreadPoolTaskRunner
    from prefect.utilities.annotations import quote

    @task(name=f"{name}-batch", cache_policy=NO_CACHE, persist_result=False)
    def run_batch(batch: Any) -> Callable[[], Outcome]:
        outcome = work(batch)
        return lambda: outcome  # Prefect would search a plain result, cell by cell, for futures.

    runner: Any = ThreadPoolTaskRunner(max_workers=in_flight)

    @flow(name=f"tabwright-{name}", task_runner=runner, persist_result=False)
    def run_all() -> None:
        running: deque[Any] = deque()
        try:
            for batch in batches:
                running.append(run_batch.submit(quote(batch)))
                # Some wait their turn, so that a slow batch at the head leaves no worker idle.
                if len(running) >= 2 * in_flight:
                    commit(running.popleft().result()())
            while running:
                commit(running.popleft().result()())
        except BaseException:
            abort()  # Prefect waits for running tasks before it lets an error out.
            raise

    with ExitStack() as stack:
        if server:
            own: dict[Any, str] = {PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.password}
            stack.enter_context(temporary_settings(own, restore_defaults={PREFECT_API_KEY}))
        run_all()

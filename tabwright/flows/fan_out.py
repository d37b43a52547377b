"""The Prefect flow: one task for each batch of documents, and one writer."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from pathlib import Path
from typing import Any

from tabwright.core.errors import RunFailedError
from tabwright.flows.server import TemporaryServer, temporary_server

Spread = Callable[[Iterable[Any], Callable[[Any], Any], Callable[[Any], None], int], None]
"""A function that works on batches side by side, and keeps their order.

It takes the batches, the work on one, what to do with its outcome, and how many to work on at once.
"""
Submit = Callable[[Callable[[], Any]], Callable[[], Any]]
"""A function that starts some work, and returns a function that waits for its outcome."""
SMALL_JOB = 1000
"""With no server to record them, up to so many documents run on plain threads, which start at once."""
_body: ContextVar[Callable[[], None]] = ContextVar("body")
_problem: ContextVar[Callable[[], str | None] | None] = ContextVar("problem", default=None)


@contextmanager
def failing_on(problem: Callable[[], str | None]) -> Iterator[None]:
    """Have Prefect show a flow that ends within this as Failed if there is a problem. The run still concludes."""
    token = _problem.set(problem)
    try:
        yield
    finally:
        _problem.reset(token)


def fan_out(name: str, body: Callable[[Spread], None], abort: Callable[[], None], workers: Any, documents: int) -> None:
    """Call `body` with a function that spreads batches over the workers, as a Prefect flow or on plain threads.

    `workers` is a number of threads, or a task runner. `abort` is called if `body` fails.
    """

    def run(submit: Submit) -> None:
        try:
            body(partial(_spread, submit))
        except BaseException:
            abort()  # Running tasks are waited for before an error gets out.
            raise

    if "prefect" not in sys.modules:
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    if _has_server():
        _as_flow(name, run, workers, None)
    elif documents > SMALL_JOB or not isinstance(workers, int):
        _as_flow(name, run, workers, temporary_server())
    else:
        with ThreadPoolExecutor(workers) as pool:
            run(lambda work: pool.submit(copy_context().run, work).result)


def _has_server() -> bool:
    """Whether the user has configured a Prefect server.

    Importing Prefect takes over a second, so it is asked only if one of the places that it reads may name one.
    """
    profiles = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser() / "profiles.toml"
    files = map(Path, (os.environ.get("PREFECT_PROFILES_PATH", profiles), "prefect.toml", ".env", "pyproject.toml"))
    is_named = any(name.upper() == "PREFECT_API_URL" for name in os.environ)
    if "prefect" not in sys.modules and not is_named and not any(map(os.path.exists, files)):
        return False
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def _spread(
    submit: Submit, batches: Iterable[Any], work: Callable[[Any], Any], commit: Callable[[Any], None], at_once: int
) -> None:
    running: deque[Callable[[], Any]] = deque()
    for batch in batches:
        running.append(submit(partial(work, batch)))
        if len(running) >= at_once:
            commit(running.popleft()())
    while running:
        commit(running.popleft()())


def _as_flow(name: str, run: Callable[[Submit], None], workers: Any, server: TemporaryServer | None) -> None:
    """Call `run` within a Prefect flow whose tasks are the batches. Prefect stores neither documents nor keys."""
    from prefect import flow, task
    from prefect.cache_policies import NO_CACHE
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_KEY, PREFECT_API_URL, temporary_settings
    from prefect.task_runners import ThreadPoolTaskRunner

    # Prefect would search a plain argument or result, cell by cell, for futures; so both are closures.
    @task(name=f"{name}-batch", cache_policy=NO_CACHE, persist_result=False)
    def run_batch(work: Any) -> Callable[[], Any]:
        outcome = work()
        return lambda: outcome

    def submit(work: Callable[[], Any]) -> Callable[[], Any]:
        future = run_batch.submit(lambda: work())
        return lambda: future.result()()

    def run_all() -> None:
        run(submit)
        if (check := _problem.get()) and (problem := check()):
            raise RunFailedError(problem)

    runner: Any = ThreadPoolTaskRunner(max_workers=workers) if isinstance(workers, int) else workers
    with suppress(RunFailedError), ExitStack() as stack:
        if server:
            access: dict[Any, str] = {PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.password}
            stack.enter_context(temporary_settings(access, restore_defaults={PREFECT_API_KEY}))
        stack.callback(_body.reset, _body.set(run_all))
        flow(name=f"tabwright-{name}", task_runner=runner, persist_result=False)(_run_body)()


def _run_body() -> None:
    """Run the work that `_as_flow` has set aside.

    A cluster's workers are sent the flow, so it must not hold on to the run.
    """
    _body.get()()

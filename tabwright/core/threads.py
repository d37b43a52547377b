"""Run calls side by side, so that the model can batch them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from tabwright.core.errors import DeferredError

Item = TypeVar("Item")
Result = TypeVar("Result")
THREADS = 12


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], threads: int = THREADS) -> list[Result]:
    """Call a function on each item in threads, and return the results in the order of the items."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        # DSPy keeps its settings in context variables, which a pool does not pass on.
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]
    except DeferredError:
        wait(futures)  # The other calls are to join the same batch.
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)

"""Work on items whose model calls go through a provider's batch API, in rounds, until none is waiting for a reply."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from tabwright.core.errors import CapReachedError, DeferredError
from tabwright.llm.gateway import Gateway

MOST_WAITING = 10_000
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def in_rounds(
    gateway: Gateway,
    items: Iterable[Item],
    prepare: Callable[[Item], Item],
    work: Callable[[Item], Outcome],
    run: Callable[[Iterable[Item], Callable[[Item], list[tuple[Item, Outcome]]]], None],
) -> None:
    """Prepare and work on each item, and try those that wait for a reply again in the next round.

    `run` applies a function to items, and commits what it returns: the prepared item and its outcome, or nothing.

    An item that has to wait is kept as it was prepared, so that no file is read twice. Without the setting `batch` none
    waits, and there is one round.
    """
    waiting: list[Item] = []
    source, cap = iter(items), None

    def attempt(item: Item) -> list[tuple[Item, Outcome]]:
        item = prepare(item)
        try:
            with gateway.deferring():
                return [(item, work(item))]
        except DeferredError:
            waiting.append(item)
            return []

    def fresh() -> Iterator[Item]:
        while not cap and len(waiting) < MOST_WAITING and (taken := list(islice(source, 1))):
            yield taken[0]

    while True:
        again = waiting.copy()
        waiting.clear()
        try:
            run(chain(again, fresh()), attempt)
        except CapReachedError as reached:  # What is in the queue was within the cap, and is still finished.
            cap = reached
        if not waiting:
            break
        gateway.wait_for_batches()
    if cap:
        raise cap

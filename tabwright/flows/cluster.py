"""The extraction flow on Dask: workers read and extract, and the flow's own process commits."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any
from uuid import uuid4

from tabwright.core.conventions import Conventions
from tabwright.core.document import Document
from tabwright.core.extraction import Extraction
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings, load_settings
from tabwright.core.threads import in_parallel
from tabwright.core.usage import Usage
from tabwright.flows.cascade import Savings
from tabwright.flows.committing import Committer, Results
from tabwright.flows.extractor import Extractor
from tabwright.flows.fan_out import Spread
from tabwright.flows.plan import batches
from tabwright.flows.runtime import Reporter, Runtime
from tabwright.llm.budget import over_cap
from tabwright.memory.entries import Entry
from tabwright.memory.recall import Recall
from tabwright.tools.own import Tool, load_tools

LOCAL = "local"
CORES_PER_WORKER, THREADS_PER_WORKER = 4, 4
BATCHES_AHEAD = 64


@dataclass(frozen=True)
class Assignment:
    settings: Settings
    schema: Schema
    tools: Sequence[Tool | str]
    conventions: Conventions
    entries: Sequence[Entry]
    """The database's own memory, which a worker cannot open."""
    judged: dict[str, bool]
    run: str = field(default_factory=lambda: uuid4().hex)


def extract(
    documents: Iterable[Document],
    total: int,
    extractor: Extractor,
    tools: Sequence[Tool | str],
    committer: Committer,
    store: Callable[[Results], None],
    savings: Savings,
) -> None:
    runtime, settings = extractor.runtime, extractor.runtime.settings
    shared: dict[str, Any] = {"program": settings.program and settings.program.absolute()}
    if settings.cluster != LOCAL:  # Secrets do not cross the network: those workers have their own variables.
        shared |= {"api_key": None, "password": None}
    uncapped = settings.model_copy(update=shared | {"max_cost": None, "max_tokens": None})
    runtime.for_model(extractor.schema)
    entries = list(extractor.recall.own.entries) if extractor.recall else []
    assignment = Assignment(uncapped, extractor.schema, tools, runtime.conventions, entries, runtime.judged)

    def commit(done: tuple[Results, Usage, int]) -> None:
        results, spent, without_model = done
        committer.elsewhere.add(spent)
        store(results)
        savings.count(results)
        savings.without_model += without_model
        runtime.reporter.advanced(len(results))

    def body(spread: Spread) -> None:
        waiting = batches(documents, lambda document: document)
        allowed = takewhile(lambda _: not over_cap(committer.spent, settings), waiting)
        ahead = 2 if settings.max_cost or settings.max_tokens else BATCHES_AHEAD
        spread(allowed, partial(_work_on, assignment), commit, ahead)

    runtime.reporter.started("Extracting", total)
    runtime.flow("extract", body, total, _runner(settings))
    committer.flush()
    run = committer.run
    if (cap := over_cap(committer.spent, settings)) and run.done + run.partial + run.failed + run.skipped < run.total:
        raise cap
    savings.calls_saved = savings.without_model


def _runner(settings: Settings) -> Any:
    from prefect_dask.task_runners import DaskTaskRunner

    if settings.cluster != LOCAL:
        return DaskTaskRunner(address=settings.cluster)
    own = {
        "n_workers": max((os.cpu_count() or 1) // CORES_PER_WORKER, 2),
        "threads_per_worker": THREADS_PER_WORKER,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "memory_limit": 0,
    }
    return DaskTaskRunner(cluster_kwargs=own)


class _Worker:
    """What a worker's process keeps from batch to batch, above all the model."""

    def __init__(self, assignment: Assignment) -> None:
        own, self.run, self.schema = load_settings(), assignment.run, assignment.schema
        secrets = {name: getattr(assignment.settings, name) or getattr(own, name) for name in ("api_key", "password")}
        self.runtime = Runtime(assignment.settings.model_copy(update=secrets), Reporter())
        self.runtime.conventions, self.runtime.judged = assignment.conventions, assignment.judged
        recall, tools = Recall(self.runtime.settings, self.runtime.reporter.note), load_tools(assignment.tools)
        recall.own.add(assignment.entries)
        self.extractor = Extractor(
            self.runtime, self.schema, self.runtime.pipeline(), self.runtime.learned, recall, tools
        )

    def work_on(self, batch: list[Document]) -> tuple[Results, Usage, int]:
        opened = in_parallel(self.runtime.parsers.opened, batch)
        readings = self.extractor.read(opened)
        settled, spent = sum(not reading.open for reading in readings), Usage()
        extractions: list[Extraction]
        if settled == len(readings):
            extractions = list(map(self.extractor.complete, readings))
        else:
            gateway = self.runtime.model()
            with gateway.in_use(), gateway.metered() as spent:
                extractions = in_parallel(self.extractor.complete, readings, len(readings))
        return list(zip(opened, extractions, strict=True)), spent, settled


_worker: _Worker | None = None
_starting = threading.Lock()


def _work_on(assignment: Assignment, batch: list[Document]) -> tuple[Results, Usage, int]:
    global _worker
    with _starting:
        if not _worker or _worker.run != assignment.run:
            if _worker:
                _worker.runtime.close()
            _worker = _Worker(assignment)
        worker = _worker
    return worker.work_on(batch)

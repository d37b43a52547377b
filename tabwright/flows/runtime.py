"""What every run has: a model that is opened when first needed, a program, and a way to fan out."""

import hashlib
import json
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

import dspy

from tabwright.core.conventions import conventions_of
from tabwright.core.document import Document
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.extraction import Extraction
from tabwright.core.layout import Box, Page
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.threads import in_parallel
from tabwright.flows.fan_out import Spread, fan_out, start_server
from tabwright.flows.plan import batches
from tabwright.flows.server import TemporaryServer
from tabwright.learned.extractors import Learned, read_learned
from tabwright.llm.gateway import Gateway, open_gateway
from tabwright.llm.hosted import is_hosted
from tabwright.llm.vision import Vision, vision_settings
from tabwright.llm.weights import check_name, identity
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.program import prompts_of, read_program
from tabwright.readers.parsers import VERSION as READERS_VERSION
from tabwright.readers.parsers import Parsers
from tabwright.tools.bench import Bench

EMBEDDED_BATCHES_IN_FLIGHT = 4
logger = logging.getLogger("tabwright")

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Module = TypeVar("Module", bound=dspy.Module)


class Reporter:
    """Hears how a run is going. This one keeps quiet."""

    def note(self, message: str) -> None:
        logger.info(message)

    def schema_fixed(self, schema: Schema) -> None: ...

    def started(self, activity: str, documents: int) -> None: ...

    def advanced(self, documents: int = 1) -> None: ...


class Runtime:
    def __init__(self, settings: Settings, reporter: Reporter) -> None:
        self.settings, self.reporter = settings, reporter
        self.parsers = Parsers(settings)
        seeing = vision_settings(settings)
        self._vision = Vision(seeing, reporter.note) if seeing else None
        self.hosted = is_hosted(settings)
        if not self.hosted:
            check_name(settings.model)
        self._program = read_program(settings.program) if settings.program else None
        self.strategy = settings.strategy if settings.strategy != "auto" else "whole" if self.hosted else "narrow"
        if self._program and self._program.strategy:
            if settings.strategy not in ("auto", self._program.strategy):
                raise UsageError(f"The program {settings.program} is for --strategy {self._program.strategy}.")
            self.strategy = self._program.strategy
        self.narrow = self.strategy == "narrow"
        self.learned = (read_learned(settings.program) if settings.program else None) or Learned()
        self.learned.target_precision = settings.target_precision or self.learned.target_precision
        second = settings.for_model(settings.escalate_to, settings.escalate_base_url)
        self.stronger = (
            Runtime(second.model_copy(update={"strategy": "auto"}), reporter) if settings.escalate_to else None
        )
        self.gateway: Gateway | None = None
        self._opening = threading.Lock()
        self._server: TemporaryServer | None = None

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *error: object) -> None:
        self._close()

    def _close(self) -> None:
        for part in (self.gateway, self.parsers, self._vision):
            if part:
                part.close()
        if self.stronger:
            self.stronger._close()

    def bench(self, document: Document, vision: bool = True, **more: Any) -> Bench:
        def see(page: Page, box: Box, question: str) -> str:
            assert self._vision
            answer, spent = self._vision.answer(self.parsers.picture(document, page, box), question)
            self.model(with_server=False).count(spent)
            return answer

        sees = see if vision and self._vision and document.file else None
        return Bench(document.layout, sees, embedder=self.settings.embedder, steps=self.settings.steps, **more)

    def pipeline(self, critique: bool = True, validate: bool = True) -> Pipeline:
        rounds = self.settings.rounds if critique else 0
        return self.programmed(Pipeline(self.narrow, rounds, conventions_of(self.settings.locale), validate))

    def programmed(self, module: Module) -> Module:
        if self._program:
            self._program.apply(module, self.settings.program)
        return module

    def model(self, with_server: bool = True) -> Gateway:
        with self._opening:
            self.gateway = self.gateway or open_gateway(self.settings, self.reporter.note)
        if with_server and not self._server:
            self._server = start_server()
        return self.gateway

    def recipe(self, modules: Sequence[dspy.Module], schema: Schema | None, *more: Any) -> str:
        """Changes with anything but a document's text that its result depends on, so no answer outlives its prompt."""
        settings = self.settings
        model = settings.model if self.hosted else identity(settings.model)
        prompts = [prompt.model_dump() for module in modules for prompt in prompts_of(module).values()]
        parts = [asdict(schema.root) if schema else None, prompts, model, settings.without_secrets()["base_url"]]
        parts += [self.narrow, settings.rounds, settings.locale, settings.steps, settings.vision_model]
        parts += [READERS_VERSION, self._program.synonyms if self._program else {}, *more]
        if self.learned.trusts or settings.escalate_to:
            parts += [self.learned.digest, settings.escalate_to]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def over(
        self,
        flow_name: str,
        activity: str,
        documents: Iterable[Document],
        count: int,
        work: Callable[[Document], Outcome],
        commit: Callable[[list[tuple[Document, Outcome]]], None],
    ) -> None:
        """Each document is opened in its task, and so is read only once."""
        self.model()
        self.reporter.started(activity, count)

        def one(document: Document) -> tuple[Document, Outcome]:
            document = self.parsers.opened(document)
            outcome = work(document)
            self.reporter.advanced()
            return document, outcome

        def commit_opened(done: list[tuple[Document, tuple[Document, Outcome]]]) -> None:
            commit([pair for _, pair in done])

        self.flow(flow_name, lambda spread: self.with_model(spread, documents, lambda own: own, one, commit_opened))

    def flow(self, name: str, body: Callable[[Spread], None]) -> None:
        self._server = self._server or start_server()
        fan_out(name, body, self._close, self._in_flight, self._server)

    def with_model(
        self,
        spread: Spread,
        items: Iterable[Item],
        document_of: Callable[[Item], Document],
        work: Callable[[Item], Outcome],
        commit: Callable[[list[tuple[Item, Outcome]]], None],
    ) -> None:
        gateway = self.model()

        def one(item: Item) -> tuple[Item, Outcome]:
            gateway.check_open()
            return item, work(item)

        with gateway.in_use():
            # Some wait their turn, so that a slow batch at the head leaves no worker idle.
            spread(
                batches(items, document_of),
                lambda batch: in_parallel(one, batch, len(batch)),
                commit,
                2 * self._in_flight,
            )

    @property
    def _in_flight(self) -> int:
        return self.settings.concurrency if self.hosted else EMBEDDED_BATCHES_IN_FLIGHT


def contained(document: Document, extract: Callable[[Document], Extraction]) -> Extraction:
    if document.error:
        return Extraction(None, [document.error])
    try:
        extraction = extract(document)
        extraction.problems += document.layout.problems if document.layout else ()
        return extraction
    except TabwrightError:
        raise
    except Exception as error:  # A fault of ours on one document must not cost the others.
        logger.debug("Extraction of %s failed", document.id, exc_info=True)
        return Extraction(None, [f"internal error, {type(error).__name__}: {error}"])

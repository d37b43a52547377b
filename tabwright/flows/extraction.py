"""One run of `extract`: fix the schema, skip what is stored, fan out over the rest."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tabwright.checks.request import schema_from_request
from tabwright.core.conventions import conventions_of
from tabwright.core.document import Document
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.extraction import Extraction
from tabwright.core.json_schema import parse_schema
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.threads import in_parallel
from tabwright.flows import plan as planning
from tabwright.flows.fan_out import fan_out, start_server
from tabwright.flows.server import TemporaryServer
from tabwright.llm.gateway import Gateway, open_gateway
from tabwright.llm.hosted import is_hosted
from tabwright.llm.weights import check_name, identity
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.schema import InferSchema
from tabwright.readers.schema_file import read_schema
from tabwright.readers.sources import find_files, read_documents
from tabwright.store import database, writer

EMBEDDED_BATCHES_IN_FLIGHT = 2
logger = logging.getLogger("tabwright")

Results = list[tuple[Document, Extraction]]


class Reporter:
    """Hears how a run is going. This one keeps quiet."""

    def note(self, message: str) -> None:
        logger.info(message)

    def schema_fixed(self, schema: Schema) -> None: ...

    def started(self, documents: int) -> None: ...

    def advanced(self) -> None: ...


@dataclass(frozen=True)
class Job:
    sources: Sequence[str | Path]
    ask: str | None = None
    schema: str | Path | dict[str, Any] | None = None
    save_schema: Path | None = None


def run_extraction(job: Job, settings: Settings, reporter: Reporter) -> tuple[writer.Run, Schema | None]:
    if (job.ask is None) == (job.schema is None) or (job.ask is not None and not job.ask.strip()):
        raise UsageError("Say what to extract with either --ask or --schema.")
    if job.save_schema and (job.save_schema.is_dir() or not job.save_schema.parent.is_dir()):
        raise UsageError(f"--save-schema needs a file in a folder that exists, not {job.save_schema}.")
    if not is_hosted(settings):
        check_name(settings.model)
    schema = _given_schema(job)
    own_files = [Path(path) for path in (settings.db, job.schema, job.save_schema) if isinstance(path, str | Path)]
    files = find_files(job.sources, own_files)
    with database.only_run(settings.db):
        run = _Extraction(job, files, settings, reporter)
        try:
            return run.perform(schema)
        finally:
            run.close()


def _given_schema(job: Job) -> Schema | None:
    if job.ask is not None:
        named = schema_from_request(job.ask)
        return parse_schema(named, "The request") if named else None
    return read_schema(Path(job.schema)) if isinstance(job.schema, str | Path) else parse_schema(job.schema)


class _Extraction:
    def __init__(self, job: Job, files: list[Path], settings: Settings, reporter: Reporter) -> None:
        self.job, self.files, self.settings, self.reporter = job, files, settings, reporter
        self.began = time.monotonic()
        self.hosted = is_hosted(settings)
        self.narrow = settings.strategy == "narrow" or (settings.strategy == "auto" and not self.hosted)
        self.pipeline = Pipeline(self.narrow, settings.rounds, conventions_of(settings.locale))
        self.gateway: Gateway | None = None
        self.server: TemporaryServer | None = None
        self.stored: dict[str, writer.Stored] = {}

    def perform(self, schema: Schema | None) -> tuple[writer.Run, Schema | None]:
        with database.writing(self.settings.db) as connection:
            self.stored = writer.stored_documents(connection)
            if schema is None and database.get_meta(connection, "ask") == self.job.ask:
                schema = database.stored_schema(connection)
            if schema:
                database.adopt_schema(connection, schema, self.job.ask, self.settings.db)
            self.run = writer.begin_run(connection, self.settings.without_secrets() | {"ask": self.job.ask})
        try:
            schema = schema or self._inferred_schema()
            self._extract_pending(schema)
        except BaseException as error:
            self.run.state, self.run.error = "stopped", str(error) or type(error).__name__
            with suppress(TabwrightError):
                self._commit(None, [], "")
            raise
        self.run.state = "finished"
        self._commit(None, [], "")
        return self.run, schema

    def close(self) -> None:
        if self.gateway:
            self.gateway.close()

    def _documents(self) -> Iterator[Document]:
        """Read anew at each pass, so that the collection is never in memory."""
        return planning.identified(read_documents(self.files, self.settings), self.stored)

    def _model(self) -> Gateway:
        if not self.gateway:
            self.gateway = open_gateway(self.settings, self.reporter.note)
            self.run.usage = self.gateway.usage
            self.server = start_server()
        return self.gateway

    def _inferred_schema(self) -> Schema | None:
        """None if not one document can be read."""
        texts = planning.sample(self._documents())
        if not texts:
            return None
        with self._model().in_use():
            self.reporter.note("Inferring a schema from a sample of the documents")
            schema = parse_schema(InferSchema(self.narrow)(self.job.ask, texts).schema, "The inferred schema")
        with database.writing(self.settings.db) as connection:
            database.adopt_schema(connection, schema, self.job.ask, self.settings.db)
        return schema

    def _recipe(self, schema: Schema) -> str:
        """Everything but its text that a document's rows depend on."""
        model = self.settings.model if self.hosted else identity(self.settings.model)
        parts = [asdict(schema.root), self.pipeline.fingerprint(), model, self.settings.without_secrets()["base_url"]]
        parts += [self.narrow, self.settings.rounds, self.settings.locale]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def _extract_pending(self, schema: Schema | None) -> None:
        if schema:
            self.reporter.schema_fixed(schema)
            if self.job.save_schema:
                self.job.save_schema.write_text(json.dumps(schema.source, indent=2, ensure_ascii=False) + "\n", "utf-8")
        recipe = self._recipe(schema) if schema else ""
        plan = planning.make_plan(self._documents(), self.stored, recipe)
        self.run.total, self.run.skipped = len(plan.ids), len(plan.ids - plan.pending)
        with database.writing(self.settings.db) as connection:
            writer.forget_unreadable(connection, sorted(plan.sources), plan.ids)
            writer.save_run(connection, self.run)
        if not plan.pending:
            return
        pending = (document for document in self._documents() if document.id in plan.pending)
        if not schema or not plan.needs_model:
            self._commit(schema, [(d, Extraction(None, [d.error])) for d in pending if d.error], recipe)
            return

        gateway = self._model()
        self.reporter.started(len(plan.pending))
        with gateway.in_use():
            fan_out(
                planning.batches(pending),
                work=lambda batch: in_parallel(
                    lambda document: self._one(gateway, schema, document), batch, len(batch)
                ),
                commit=lambda results: self._commit(schema, results, recipe),
                abort=gateway.close,
                in_flight=self.settings.concurrency if self.hosted else EMBEDDED_BATCHES_IN_FLIGHT,
                server=self.server,
            )

    def _one(self, gateway: Gateway, schema: Schema, document: Document) -> tuple[Document, Extraction]:
        extraction = Extraction(None, [document.error] if document.error else [])
        try:
            if not document.error:
                gateway.check_open()
                extraction = self.pipeline(document.text, schema).extraction
        except TabwrightError:
            raise
        except Exception as error:  # A fault of ours on one document must not cost the others.
            logger.debug("Extraction of %s failed", document.id, exc_info=True)
            extraction.problems.append(f"internal error, {type(error).__name__}: {error}")
        self.reporter.advanced()
        return document, extraction

    def _commit(self, schema: Schema | None, results: Results, recipe: str) -> None:
        self.run.seconds = time.monotonic() - self.began
        with database.writing(self.settings.db) as connection:
            if results:
                writer.save_documents(connection, schema, results, recipe, self.run.id)
            for _, extraction in results:
                setattr(self.run, extraction.status, getattr(self.run, extraction.status) + 1)
            writer.save_run(connection, self.run)

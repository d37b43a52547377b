"""One run of `extract`: fix the schema, skip what is stored, fan out over the rest."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tabwright.checks.request import schema_from_request
from tabwright.core.document import Document
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.extraction import Extraction
from tabwright.core.json_schema import parse_schema
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.flows import plan as planning
from tabwright.flows.cascade import Cascade, Results, Savings
from tabwright.flows.kept import Kept
from tabwright.flows.model_path import ModelPath
from tabwright.flows.runtime import Reporter, Runtime
from tabwright.memory.recall import Recall
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.schema import InferSchema
from tabwright.readers.parsers import stall_cause
from tabwright.readers.schema_file import schema_from
from tabwright.readers.sources import find_files, read_documents
from tabwright.store import database, reader, writer
from tabwright.tools.bench import Tally
from tabwright.tools.own import Tool, fingerprint, load_tools

NO_SCHEMA = "there is no schema, as none of the documents sampled for one could be read"
Outcome = tuple[writer.Run, Schema | None, Savings]


@dataclass(frozen=True)
class Job:
    sources: Sequence[str | Path]
    ask: str | None = None
    schema: Any = None
    save_schema: Path | None = None
    tools: Sequence[Tool | str] = ()


def run_extraction(job: Job, settings: Settings, reporter: Reporter) -> Outcome:
    if (job.ask is None) == (job.schema is None) or (job.ask is not None and not job.ask.strip()):
        raise UsageError("Say what to extract with either --ask or --schema.")
    if job.save_schema and (job.save_schema.is_dir() or not job.save_schema.parent.is_dir()):
        raise UsageError(f"--save-schema needs a file in a folder that exists, not {job.save_schema}.")
    schema = _given_schema(job)
    own_files = [Path(path) for path in (settings.db, job.schema, job.save_schema) if isinstance(path, str | Path)]
    files = find_files(job.sources, own_files)
    with Runtime(settings, reporter) as runtime:
        run = _Extraction(job, files, runtime)
        with database.only_run(settings.db):
            return run.perform(schema)


def _given_schema(job: Job) -> Schema | None:
    if job.ask is not None:
        named = schema_from_request(job.ask)
        return parse_schema(named, "The request") if named else None
    return schema_from(job.schema)


class _Extraction:
    def __init__(self, job: Job, files: list[Path], runtime: Runtime) -> None:
        self.job, self.files, self.runtime = job, files, runtime
        self.settings, self.reporter = runtime.settings, runtime.reporter
        self.began = time.monotonic()
        self.pipeline = runtime.pipeline()
        self.tools = load_tools(job.tools)
        self.recall = Recall(self.settings, self.reporter.note)
        self.stored: dict[str, writer.Stored] = {}
        self.savings = Savings()
        self.unmatched_samples: list[str] = []
        """The texts from which a schema was inferred, if the memory had no template for them."""

    def perform(self, schema: Schema | None) -> Outcome:
        with database.writing(self.settings.db) as connection:
            self.stored = writer.stored_documents(connection)
            self.tally = Tally(reader.settled_by_tool(connection))
            if schema is None and database.get_meta(connection, "ask") == self.job.ask:
                schema = database.stored_schema(connection)
            if schema:
                database.adopt_schema(connection, schema, self.job.ask, self.settings.db)
            self.run = writer.begin_run(connection, self.settings.without_secrets() | {"ask": self.job.ask})
        try:
            schema = schema or self._inferred_schema(self.job.ask or "")
            self._extract_pending(schema)
        except BaseException as error:
            self.run.state, self.run.error = "stopped", str(error) or type(error).__name__
            with suppress(TabwrightError):
                self._commit(None, [], "")
            raise
        self.run.state = "finished"
        self._commit(None, [], "")
        if self.unmatched_samples and (proven := reader.proven_schema(self.settings.db)):
            self.recall.learn_template(proven, self.job.ask or "", self.unmatched_samples, self.settings.db.name)
        return self.run, schema, self.savings

    def _documents(self) -> Iterator[Document]:
        """Read anew at each pass, so that the collection is never in memory."""
        cause = stall_cause(self.settings.read_timeout)
        documents = planning.identified(read_documents(self.files, self.settings), self.stored)
        return (planning.without_stalling(document, self.stored, cause) for document in documents)

    def _inferred_schema(self, request: str) -> Schema | None:
        """None if not one document can be read."""
        texts = planning.sample(self._documents(), self.runtime.parsers)
        if not texts:
            return None
        with self.runtime.model().in_use():
            self.reporter.note("Inferring a schema from a sample of the documents")
            templates = self.recall.templates(request, texts)
            source = InferSchema(self.runtime.narrow)(request, texts, templates).schema
        if source in templates:
            self.reporter.note("The schema is a template from the memory; --no-memory infers a new one")
        self.unmatched_samples = [] if templates else texts
        schema = parse_schema(source, "The inferred schema")
        with database.writing(self.settings.db) as connection:
            database.adopt_schema(connection, schema, request, self.settings.db)
        return schema

    def _extract_pending(self, schema: Schema | None) -> None:
        if schema:
            self.reporter.schema_fixed(schema)
            if self.job.save_schema:
                self.job.save_schema.write_text(json.dumps(schema.source, indent=2, ensure_ascii=False) + "\n", "utf-8")
        recipe = self.runtime.recipe([self.pipeline], schema, *map(fingerprint, self.tools)) if schema else ""
        plan = planning.make_plan(self._documents(), self.stored, recipe)
        self.run.total, self.run.skipped = len(plan.ids), len(plan.ids - plan.pending)
        with database.writing(self.settings.db) as connection:
            writer.forget_unreadable(connection, sorted(plan.sources), plan.ids)
            writer.save_run(connection, self.run)
        if not plan.pending:
            return
        pending = (document for document in self._documents() if document.id in plan.pending)
        # The model is not loaded until there is a document that it could read.
        failures: Results = []
        first = None
        for document in map(self.runtime.parsers.opened, pending):
            if schema and not document.error:
                first = document
                break
            failures.append((document, Extraction(None, [document.error or NO_SCHEMA])))
        self._commit(schema, failures, recipe)
        if not first:
            return

        def extract(pipeline: Pipeline, document: Document, part: Schema) -> Extraction:
            bench = self.runtime.bench(document, own_tools=self.tools, tally=self.tally)
            extraction: Extraction = pipeline(document.text, part, self.recall, bench=bench).extraction
            return extraction

        assert schema
        kept = Kept(self.settings, recipe, self.runtime.learned)
        model = ModelPath(self.runtime, self.pipeline, schema, extract)
        cascade = Cascade(self.runtime, schema.root, model, kept.load(), kept.save)
        self.savings = cascade.savings
        total = len(plan.pending) - len(failures)
        cascade.run(chain([first], pending), total, lambda results: self._commit(schema, results, recipe))

    def _commit(self, schema: Schema | None, results: Results, recipe: str) -> None:
        self.run.usage = self.runtime.gateway.usage if self.runtime.gateway else self.run.usage
        self.run.seconds = time.monotonic() - self.began
        with database.writing(self.settings.db) as connection:
            if results:
                writer.save_documents(connection, schema, results, recipe, self.run.id)
            for _, extraction in results:
                setattr(self.run, extraction.status, getattr(self.run, extraction.status) + 1)
            writer.save_run(connection, self.run)
        self.recall.learn_patterns((fix for _, found in results for fix in found.fixes), self.settings.db.name)

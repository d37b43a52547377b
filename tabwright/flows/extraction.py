"""One run of `extract`: fix the schema, find what has changed, fan out over that."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tabwright.checks.request import schema_from_request
from tabwright.core import extras
from tabwright.core.document import Document
from tabwright.core.duck import Connection
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.extraction import Extraction, Row
from tabwright.core.files import has_content, overwrite_error
from tabwright.core.json_schema import parse_schema
from tabwright.core.saved import json_in, write_json
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.span import Span
from tabwright.flows import cluster
from tabwright.flows.cascade import Cascade, Savings
from tabwright.flows.changes import Changes, Plan, Twin
from tabwright.flows.committing import Committer, Results
from tabwright.flows.estimate import estimated
from tabwright.flows.fan_out import failing_on
from tabwright.flows.kept import Kept
from tabwright.flows.model_path import ModelPath, with_tools
from tabwright.flows.plan import sample
from tabwright.flows.pruning import check_prune
from tabwright.flows.recipe import recipe_of
from tabwright.flows.runtime import Reporter, Runtime
from tabwright.learned.reading import Reading
from tabwright.learned.samples import Sheet
from tabwright.llm.journal import Journal
from tabwright.memory.recall import Recall
from tabwright.modules.schema import InferSchema
from tabwright.readers.collection import Collection
from tabwright.readers.schema_file import schema_from
from tabwright.store import database, fill_rates, reader, redo, sources, writer
from tabwright.store.confidence import adopt_calibration
from tabwright.store.fill_rates import FillRates
from tabwright.store.recipes import Recipe, add_recipe, digest_of, stored_recipes
from tabwright.store.replay import flag_pruned, replay, transfer
from tabwright.store.rows import stored_rows
from tabwright.tools.bench import Tally
from tabwright.tools.own import Tool, fingerprint, load_tools

NO_SCHEMA = "there is no schema, as none of the documents sampled for one could be read"
LOADED_AT_ONCE = 500
LEARNED = "learned"


@dataclass(frozen=True)
class Job:
    sources: Sequence[str | Path]
    ask: str | None = None
    schema: Any = None
    save_schema: Path | None = None
    tools: Sequence[Tool | str] = ()
    dry_run: bool = False
    redo: Sequence[str] = ()
    confirm_prune: int = 0
    overwrite: bool = False

    @property
    def request(self) -> str | None:
        """The words, or the name of a ready schema, from which a release makes the schema."""
        is_ready = isinstance(self.schema, str | Path) and not Path(self.schema).expanduser().exists()
        return str(self.schema) if is_ready else self.ask


@dataclass
class Outcome:
    run: writer.Run
    schema: Schema | None
    savings: Savings = field(default_factory=Savings)
    pruned: list[str] = field(default_factory=list)
    pending: int = 0
    fill_rates: FillRates = field(default_factory=dict)


def run_extraction(job: Job, settings: Settings, reporter: Reporter) -> Outcome:
    if (job.ask is None) == (job.schema is None) or (job.ask is not None and not job.ask.strip()):
        raise UsageError("Say what to extract with either --ask or --schema.")
    if job.save_schema and (job.save_schema.is_dir() or not job.save_schema.parent.is_dir()):
        raise UsageError(f"--save-schema needs a file in a folder that exists, not {job.save_schema}.")
    if job.redo and not settings.db.is_file():
        raise UsageError(f"There is no database {settings.db}, and so nothing to redo.")
    if settings.cluster:
        extras.require("cluster", "--cluster")
    schema = _given_schema(job)
    own_files = [Path(path) for path in (settings.db, job.schema, job.save_schema) if isinstance(path, str | Path)]
    with closing(Collection(job.sources, own_files, settings)) as collection, Runtime(settings, reporter) as runtime:
        run = _Extraction(job, collection, runtime)
        if job.dry_run:
            return run.estimate(schema)
        with database.only_run(settings.db):
            runtime.journal, finished = Journal(settings.db), False
            try:
                outcome, finished = run.perform(schema), True
            finally:
                runtime.journal.close(finished)
            return outcome


def _given_schema(job: Job) -> Schema | None:
    if job.ask is not None:
        named = schema_from_request(job.ask)
        return parse_schema(named, "The request") if named else None
    return schema_from(job.schema)


class _Extraction:
    def __init__(self, job: Job, collection: Collection, runtime: Runtime) -> None:
        self.job, self.collection, self.runtime = job, collection, runtime
        self.settings, self.reporter, self.db = runtime.settings, runtime.reporter, runtime.settings.db
        self.began = time.monotonic()
        self.pipeline = runtime.pipeline()
        self.tools = load_tools(job.tools)
        self.recall = Recall(self.settings, self.reporter.note)
        self.changes = Changes(collection, self.settings, job.redo)
        self.unmatched_samples: list[str] = []
        """The texts from which a schema was inferred, if the memory had no template for them."""

    def estimate(self, schema: Schema | None) -> Outcome:
        if self.db.is_file():
            with database.reading(self.db) as connection:
                schema = self._kept(connection, schema)
                if schema:
                    database.check_schema(connection, schema, self.db)
        plan = self.changes.plan(self.db, self._recipe(schema))
        try:
            self._check_prune(plan)
        except TabwrightError as refusal:
            self.reporter.note(str(refusal))
        run = writer.Run(0, total=plan.total, skipped=plan.skipped)
        count = len(plan.pending) + len(plan.extended)
        run.usage, run.seconds = estimated(
            self._among(plan.pending | plan.extended.keys()), count, schema, self.runtime
        )
        return Outcome(run, schema, pruned=plan.gone, pending=count)

    def perform(self, schema: Schema | None) -> Outcome:
        with database.writing(self.db) as connection:
            schema = self._kept(connection, schema)
            self._check_schema_file(connection, schema)
            if schema:
                database.adopt_schema(connection, schema, self.job.ask, self.db)
            adopt_calibration(connection, self.runtime.calibration)
            used = {"ask": self.job.ask, "redo": list(self.job.redo)}
            self.run = writer.begin_run(connection, self.settings.without_secrets() | used)
        self.committer = Committer(self.run, self.runtime, self.recall, self.began)
        try:
            outcome = Outcome(self.run, schema or self._inferred_schema(self.job.ask or ""))
            with failing_on(self.committer.problem):
                self._bring_up_to_date(outcome)
        except BaseException as error:
            self.run.state, self.run.error = "stopped", str(error) or type(error).__name__
            with suppress(TabwrightError):
                self._conclude()
            raise
        self.run.state = "finished"
        outcome.fill_rates = self._conclude()
        if self.unmatched_samples and (proven := reader.proven_schema(self.db)):
            self.recall.learn_template(proven, self.job.ask or "", self.unmatched_samples, self.db.name)
        return outcome

    def _conclude(self) -> FillRates:
        run, committer = self.run, self.committer
        committer.flush()
        with database.writing(self.db) as connection:
            run.error = run.error or committer.health.problem(connection, run)
            writer.save_run(connection, run)
            if committer.health.came_back_empty(connection, run):
                redo.mark_empty(connection, run.id, self.changes.empty_runs)
            if committer.schema and run.done + run.partial:
                fill_rates.count(connection, committer.schema, run.id)
            return fill_rates.rates(connection, run.id)

    def _kept(self, connection: Connection, schema: Schema | None) -> Schema | None:
        """The stored schema stands for the same open request, and for one that this release would retype."""
        stored = database.stored_schema(connection)
        if schema is None:
            return stored if database.get_meta(connection, "ask") == self.job.ask else None
        if not stored or not database.loss(connection, schema):
            return schema
        asked = {
            own
            for recipe in stored_recipes(connection).values()
            if recipe.root == stored.root
            for own in recipe.requests
        }
        return stored if schema.source == stored.source or digest_of(self.job.request) in asked else schema

    def _check_schema_file(self, connection: Connection, schema: Schema | None) -> None:
        """`--save-schema` replaces only the very schema that it would write, or that the last request gave."""
        file = self.job.save_schema
        if file and has_content(file) and not self.job.overwrite:
            inferred = database.get_meta(connection, "schema") if database.get_meta(connection, "ask") else None
            if json_in(file) not in [own for own in (inferred, schema and schema.source) if own]:
                raise overwrite_error(file, "holds something other than this request's schema")

    def _check_prune(self, plan: Plan) -> None:
        check_prune(self.changes.stored, plan.lost, self.collection.folder_names, self.job.confirm_prune)

    def _recipe(self, schema: Schema | None) -> Recipe:
        return recipe_of(self.settings, schema, self.job.request, list(map(fingerprint, self.tools)))

    def _among(self, ids: Iterable[str]) -> Iterator[Document]:
        return (document for document in self.changes.documents() if document.id in ids) if ids else iter(())

    def _inferred_schema(self, request: str) -> Schema | None:
        """None if not one document can be read."""
        texts = sample(self.changes.documents(), self.runtime.parsers)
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
        with database.writing(self.db) as connection:
            database.adopt_schema(connection, schema, request, self.db)
        return schema

    def _bring_up_to_date(self, outcome: Outcome) -> None:
        schema, run, committer = outcome.schema, self.run, self.committer
        if schema:
            self.reporter.schema_fixed(schema)
            if self.job.save_schema and json_in(self.job.save_schema) != schema.source:
                write_json(self.job.save_schema, schema.source)
        recipe = self._recipe(schema)
        plan = self.changes.plan(self.db, recipe)
        self._check_prune(plan)
        committer.schema, committer.recipe, committer.stored = schema, recipe.id, self.changes.stored
        committer.extended = plan.extended.keys() - plan.regrown
        run.total, run.skipped, outcome.pruned = plan.total, plan.skipped, plan.gone
        run.partial, run.failed = plan.given_up["partial"], plan.given_up["failed"]
        if plan.given_up:
            self.reporter.note(f"{plan.given_up.total():,} failed before and are left; --retry-failed tries them again")
        if plan.out_of_reach:
            self.reporter.note(f"{plan.out_of_reach:,} cannot be redone, as they are not among the sources given")
        with database.writing(self.db) as connection:
            add_recipe(connection, recipe)
            self._apply(connection, schema, plan)
            if not plan.read:
                return
            self.tally = Tally(reader.settled_by_tool(connection))
        if schema and plan.extended:
            self._extend(schema, plan)
        self._extract(outcome, plan)
        committer.flush()
        with database.writing(self.db) as connection:
            left = self._copy(connection, schema, plan.twins)
        for document in self._among(left):
            cause = f"it has the content of {left[document.id]}, which was not read whole"
            committer.add([(document, Extraction(None, [cause], interrupted=True))])
        committer.flush()
        with database.writing(self.db) as connection:
            sources.save_sources(connection, ((name, self.collection.stamp(name), n) for name, n in plan.read.items()))

    def _apply(self, connection: Connection, schema: Schema | None, plan: Plan) -> None:
        """The part of the plan that needs no model."""
        sources.change_digests(connection, plan.reread)
        sources.restore_documents(connection, plan.restored)
        transfer(connection, plan.transfers)
        self._copy(connection, schema, plan.stored_twins)
        sources.move_documents(connection, plan.moved)
        writer.delete_documents(connection, schema, plan.mended + plan.gone)
        if plan.gone:
            flag_pruned(connection, plan.lost)
            connection.execute("UPDATE _runs SET pruned_documents = ? WHERE id = ?", [plan.gone, self.run.id])
        writer.save_run(connection, self.run)

    def _learned_under(self) -> str:
        """What earlier runs learned lasts until the user changes something, or redoes the outdated."""
        with database.reading(self.db) as connection:
            recipe = (database.get_meta(connection, LEARNED) or {}).get("recipe")
        return (
            str(recipe) if recipe in self.changes.current and "outdated" not in self.job.redo else self.committer.recipe
        )

    def _copy(self, connection: Connection, schema: Schema | None, twins: list[Twin]) -> dict[str, str]:
        """Returns those whose twin failed, each with that twin."""
        copied = sources.copy_documents(connection, schema, twins, self.run.id) if schema else {}
        if schema:
            replay(connection, schema, copied)
        for status in copied.values():
            setattr(self.run, status, getattr(self.run, status) + 1)
        return {name: twin for name, _, twin in twins if name not in copied}

    def _model_path(self, schema: Schema) -> ModelPath:
        return ModelPath(
            self.runtime, self.pipeline, schema, with_tools(self.runtime, self.recall, self.tools, self.tally)
        )

    def _extend(self, schema: Schema, plan: Plan) -> None:
        """The model is asked only for the fields that the schema has gained."""
        model, rows = self._model_path(schema), dict[str, Row]()

        def loaded(documents: Iterator[Document]) -> Iterator[Document]:
            while some := list(islice(documents, LOADED_AT_ONCE)):
                with database.reading(self.db) as connection:
                    rows.update(stored_rows(connection, schema, [document.id for document in some]))
                yield from some

        def extend(document: Document) -> Extraction:
            root = deepcopy(rows[document.id])  # Under --batch, this runs again once the replies have come.
            root.passages = [Span(0, len(document.text))]
            sheet = Sheet(document, self.pipeline.conventions)
            extraction = model.complete(Reading(sheet, root, set(plan.extended[document.id]), {"earlier run": set()}))
            del rows[document.id]
            return extraction

        documents = loaded(self._among(plan.extended))
        self.runtime.over("extend", "Adding columns", documents, len(plan.extended), extend, self.committer.add)

    def _extract(self, outcome: Outcome, plan: Plan) -> None:
        schema, pending = outcome.schema, self._among(plan.pending)
        # Nothing is started until there is a document that could be read.
        failures: Results = []
        first = None
        for document in map(self.runtime.parsers.opened, pending):
            if schema and not document.error:
                first = document
                break
            failures.append((document, Extraction(None, [document.error or NO_SCHEMA], interrupted=True)))
        if failures:
            self.committer.add(failures)
        if not first or not schema:
            return
        documents, total = chain([first], pending), len(plan.pending) - len(failures)
        if self.settings.cluster:
            cluster.extract(documents, total, schema, self.job.tools, self.runtime, self.committer, outcome.savings)
            return
        kept = Kept(self.settings, self._learned_under(), self.runtime.learned)
        cascade = Cascade(self.runtime, schema.root, self._model_path(schema), kept.load(), kept.save)
        outcome.savings = cascade.savings
        cascade.run(documents, total, self.committer.add)

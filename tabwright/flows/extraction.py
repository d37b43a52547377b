"""One run of `extract`: fix the schema, find what has changed, fan out over that."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from tabwright.checks.ambiguity import MOST_CHARACTERS, MOST_DOCUMENTS, with_collection
from tabwright.core import extras
from tabwright.core.conventions import Conventions
from tabwright.core.document import Document
from tabwright.core.duck import Connection
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.extraction import Extraction, Row
from tabwright.core.json_schema import parse_schema
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.span import Span
from tabwright.core.threads import in_parallel
from tabwright.flows import cluster
from tabwright.flows.cascade import Cascade, Savings
from tabwright.flows.changes import Changes, Plan, Twin
from tabwright.flows.committing import Committer, Results
from tabwright.flows.estimate import estimated
from tabwright.flows.extractor import Extractor
from tabwright.flows.fan_out import failing_on
from tabwright.flows.job import Job
from tabwright.flows.learned_store import KEY as LEARNED
from tabwright.flows.learned_store import LearnedStore
from tabwright.flows.plan import sample
from tabwright.flows.pruning import check_prune
from tabwright.flows.recipe import recipe_of
from tabwright.flows.runtime import Reporter, Runtime
from tabwright.learned.extractors import Learned
from tabwright.learned.reading import Reading
from tabwright.llm.journal import Journal
from tabwright.memory.recall import Recall
from tabwright.modules.schema import FOR_QUESTION, InferSchema
from tabwright.readers.collection import Collection
from tabwright.store import database, fill_rates, reader, redo, sources, writer
from tabwright.store.confidence import adopt_calibration
from tabwright.store.fill_rates import FillRates
from tabwright.store.memory import own_entries
from tabwright.store.meta import get_meta
from tabwright.store.recipes import Recipe, add_recipe
from tabwright.store.replay import flag_pruned, replay, transfer
from tabwright.store.rows import stored_rows
from tabwright.tools.own import fingerprint, load_tools
from tabwright.tools.resources import Tally

NO_SCHEMA = "there is no schema, as none of the documents sampled for one could be read"
LOADED_AT_ONCE = 500
OPENED_AHEAD = 8
"""Files that are parsed before the work starts, to see how the collection writes numbers and dates."""


@dataclass
class Outcome:
    run: writer.Run
    schema: Schema | None
    savings: Savings = field(default_factory=Savings)
    pruned: list[str] = field(default_factory=list)
    pending: int = 0
    fill_rates: FillRates = field(default_factory=dict)


def run_extraction(job: Job, settings: Settings, reporter: Reporter) -> Outcome:
    if job.redo and not settings.db.is_file():
        raise UsageError(f"There is no database {settings.db}, and so nothing to redo.")
    if settings.cluster:
        extras.require("cluster", "--cluster")
    schema = job.given_schema()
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


class _Extraction:
    def __init__(self, job: Job, collection: Collection, runtime: Runtime) -> None:
        self.job, self.collection, self.runtime = job, collection, runtime
        self.settings, self.reporter, self.db = runtime.settings, runtime.reporter, runtime.settings.db
        self.began = time.monotonic()
        runtime.pipeline()  # A program that does not fit is refused before anything is written.
        self.tools = load_tools(job.tools)
        self.recall = Recall(self.settings, self.reporter.note)
        self.changes = Changes(collection, self.settings, job.redo)

    def estimate(self, schema: Schema | None) -> Outcome:
        if self.db.is_file():
            with database.reading(self.db) as connection:
                schema = self.job.schema_in(connection, schema)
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
            schema = self.job.schema_in(connection, schema)
            self.job.check_schema_file(connection, schema)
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
        return outcome

    def _conclude(self) -> FillRates:
        run, committer = self.run, self.committer
        committer.flush()
        with database.writing(self.db) as connection:
            run.error = run.error or committer.health.problem(connection, run)
            committer.save_run(connection)
            if committer.health.came_back_empty(connection, run):
                redo.mark_empty(connection, run.id, self.changes.empty_runs)
            if committer.schema and run.done + run.partial:
                fill_rates.count(connection, committer.schema, run.id)
            return fill_rates.rates(connection, run.id)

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
            wanted = FOR_QUESTION.format(request) if self.job.is_question else request
            source = InferSchema()(wanted, texts, templates).schema
        if source in templates:
            self.reporter.note("The schema is a template from the memory; --no-memory infers a new one")
        schema = parse_schema(source, "The inferred schema")
        with database.writing(self.db) as connection:
            database.adopt_schema(connection, schema, request, self.db)
        return schema

    def _bring_up_to_date(self, outcome: Outcome) -> None:
        schema, run, committer = outcome.schema, self.run, self.committer
        if schema:
            self.reporter.schema_fixed(schema)
            self.job.write_schema_file(schema)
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
            if schema and self.recall.top_k and (plan.pending or plan.extended):
                unowned = self.recall.unowned_patterns(self.db.name)
                self.recall.own.add(own_entries(connection, schema, self.settings, plan.changed, unowned))
        if schema and plan.extended:
            self._extend(schema, plan)
        self._extract(outcome, plan)
        if plan.twins:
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
            recipe = (get_meta(connection, LEARNED) or {}).get("recipe")
        lasts = recipe in self.changes.current and "outdated" not in self.job.redo
        return str(recipe) if lasts else self.committer.recipe

    def _adopt_conventions(self, documents: Iterator[Document]) -> Iterator[Document]:
        """From the stored documents and the first of these, which are given back."""
        if self.settings.locale:
            return documents
        head = list(islice(documents, MOST_DOCUMENTS // 2))
        head[:OPENED_AHEAD] = in_parallel(self.runtime.parsers.opened, head[:OPENED_AHEAD])
        texts = [document.text for document in head if document.text]
        texts += reader.sample_texts(self.db, MOST_DOCUMENTS - len(texts), MOST_CHARACTERS + 1)
        self.runtime.conventions = with_collection(Conventions(), texts)
        return chain(head, documents)

    def _copy(self, connection: Connection, schema: Schema | None, twins: list[Twin]) -> dict[str, str]:
        """Returns those whose twin failed, each with that twin."""
        copied = sources.copy_documents(connection, schema, twins, self.run.id) if schema else {}
        if schema:
            replay(connection, schema, copied)
        for status in copied.values():
            setattr(self.run, status, getattr(self.run, status) + 1)
        return {name: twin for name, _, twin in twins if name not in copied}

    def _extractor(self, schema: Schema, learned: Learned) -> Extractor:
        return Extractor(self.runtime, schema, self.runtime.pipeline(), learned, self.recall, self.tools, self.tally)

    def _extend(self, schema: Schema, plan: Plan) -> None:
        """The model is asked only for the fields that the schema has gained."""
        documents = self._adopt_conventions(self._among(plan.extended))
        extractor, rows = self._extractor(schema, Learned()), dict[str, Row]()

        def loaded(documents: Iterator[Document]) -> Iterator[Document]:
            while some := list(islice(documents, LOADED_AT_ONCE)):
                with database.reading(self.db) as connection:
                    rows.update(stored_rows(connection, schema, [document.id for document in some]))
                yield from some

        def extend(document: Document) -> Extraction:
            root = deepcopy(rows[document.id])  # Under --batch, this runs again once the replies have come.
            root.passages = [Span(0, len(document.text))]
            fields = set(plan.extended[document.id])
            extraction = extractor.complete(Reading(extractor.indexed(document), root, fields, {"earlier run": set()}))
            del rows[document.id]
            return extraction

        self.runtime.over("extend", "Adding columns", loaded(documents), len(plan.extended), extend, self.committer.add)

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
        documents, total = self._adopt_conventions(chain([first], pending)), len(plan.pending) - len(failures)
        if self.settings.cluster:
            extractor = self._extractor(schema, self.runtime.learned)
            cluster.extract(documents, total, extractor, self.job.tools, self.committer, outcome.savings)
            return
        learned = LearnedStore(self.settings, self._learned_under(), self.runtime.learned)
        cascade = Cascade(self._extractor(schema, learned.load()), learned.save)
        outcome.savings = cascade.savings
        cascade.run(documents, total, self.committer.add)

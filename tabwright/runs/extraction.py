"""One run of `extract`: fix the schema, find what has changed, fan out over that."""

import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tabwright.core.conventions import Conventions
from tabwright.core.document import Document
from tabwright.core.duck import Connection, is_in_memory
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.extraction import Extraction
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.threads import in_parallel
from tabwright.core.usage import Usage
from tabwright.extractors.learned import Learned
from tabwright.grounding.values.ambiguity import MOST_CHARACTERS, MOST_DOCUMENTS, with_collection
from tabwright.llm.journal import Journal
from tabwright.memory.recall import Recall
from tabwright.modules.program import Program
from tabwright.readers.collection import Collection
from tabwright.readers.sources import FILE_DIGEST_PREFIX
from tabwright.runs.cascade import Cascade, Savings
from tabwright.runs.changes import Changes, RunPlan, Twin
from tabwright.runs.cluster import Cluster
from tabwright.runs.committing import Committer, Results
from tabwright.runs.document_reader import DocumentReader
from tabwright.runs.estimate import estimated, roughly
from tabwright.runs.extending import Extender
from tabwright.runs.inference import candidate_texts, inferred_schema
from tabwright.runs.job import Job
from tabwright.runs.learned_store import LearnedStore, drop_taggers_of_pruned, key_of
from tabwright.runs.mixed import Router, Splitter
from tabwright.runs.pruning import check_prune
from tabwright.runs.recipe import recipe_of
from tabwright.runs.replaying import with_earlier_replies
from tabwright.runs.reviewed_probe import reviewed_probe
from tabwright.runs.runtime import Reporter, Runtime
from tabwright.runs.sampling import SampleWatch
from tabwright.runs.self_taught_probe import SelfTaughtProbe
from tabwright.runs.spreading import Executor, on_threads
from tabwright.runs.workers import Workers
from tabwright.store import adopting, database, duplicates, fill_rates, reader, redo, replies, sources, writer
from tabwright.store.collection_signals import rate_by_collection
from tabwright.store.confidence import adopt_calibration
from tabwright.store.decisions.replay import flag_pruned, replay, transfer
from tabwright.store.fill_rates import FillRates
from tabwright.store.memory import own_entries
from tabwright.store.meta import get_meta, set_meta
from tabwright.store.names import canonical_columns, listed_names, resolve_names
from tabwright.store.probes import drop_probes_of_pruned
from tabwright.store.programs import keep_program
from tabwright.store.recipes import Recipe, add_recipe
from tabwright.store.rows import stored_texts
from tabwright.tools.own import check_targets
from tabwright.tools.resources import Tally

MODES, BORDERS = "modes", "borders"
NO_SCHEMA = "there is no schema, as none of the documents sampled for one could be read"
MOST_PAID_AGAIN = 1000
"""A change that would have more stored documents read again waits for the user to say so."""
OPENED_AHEAD = 8
"""So many files are parsed before the work starts, to see how the collection writes numbers and dates."""


@dataclass
class Outcome:
    """What a run of `extract` did, or for a dry run, what it would do."""

    run: writer.Run
    schema: Schema | None
    savings: Savings = field(default_factory=Savings)
    pruned: list[str] = field(default_factory=list)
    pending: int = 0
    duplicates: int = 0
    fill_rates: FillRates = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    ids: dict[str, list[str] | None] = field(default_factory=dict)
    """The documents of each source, in order. None stands for all the stored ones of a source that was not read."""
    all_ids: list[str] = field(default_factory=list)
    """Every document, also those outside the sample. It is empty without a sample."""
    projection: dict[str, Any] | None = None
    """After a sample, what the whole pile will take."""


def run_extraction(job: Job, settings: Settings, reporter: Reporter, executor: Executor = on_threads) -> Outcome:
    """Bring the database up to date with the job's sources and schema, or for a dry run, estimate that."""
    job.check_database(database.exists(settings.db), settings.db)
    schema = job.given_schema()
    for _, column in canonical_columns(schema) if schema else ():
        listed_names(column)  # A list that cannot be read is refused before any work.
    if job.sample and settings.prune:
        raise UsageError("--sample leaves most documents out, and so cannot go with --prune.")
    if settings.split_pdfs is None and (job.mixed or (schema and schema.kinds)):
        settings = settings.model_copy(update={"split_pdfs": True})
    files = [settings.db, job.save_schema, *(job.schema if isinstance(job.schema, list | tuple) else [job.schema])]
    own_files = [Path(path) for path in files if isinstance(path, str | Path)]
    collection = Collection(job.sources, own_files, settings)
    with closing(collection), Runtime(settings, reporter, executor) as runtime:
        check_targets(runtime.tools, schema)
        run = _Extraction(job, collection, runtime)
        if job.dry_run:
            return run.estimate(schema)
        with database.only_run(settings.db):
            run.journal = runtime.journal = Journal(
                None if is_in_memory(settings.db) else settings.db, keeps_calls=True
            )
            runtime.parsers.unfinished_scans, finished = run.journal.scans, False
            try:
                outcome, finished = run.perform(schema), True
            finally:
                run.journal.close(finished)
            return outcome


class _Extraction:
    def __init__(self, job: Job, collection: Collection, runtime: Runtime) -> None:
        self.job, self.collection, self.runtime = job, collection, runtime
        self.settings, self.reporter, self.db = runtime.settings, runtime.reporter, runtime.settings.db
        self.began = time.monotonic()
        runtime.pipeline()  # A program that does not fit is refused before anything is written.
        self.journal: Journal
        self.watch: SampleWatch | None = None
        self.duplicates = 0
        self.borders: dict[str, list[list[int]]] = {}
        if self.settings.split_pdfs:
            collection.split = Splitter(runtime, self.borders, asks=not job.dry_run)
        self.recall = Recall(self.settings, self.reporter.note)
        self.changes = Changes(collection, self.settings, job.redo, job.sample)

    def estimate(self, schema: Schema | None) -> Outcome:
        if database.exists(self.db):
            with database.reading(self.db) as connection:
                schema = self.job.schema_in(connection, schema)
                for change in adopting.check_schema(connection, schema, self.db) if schema else ():
                    self.reporter.note(change)
                self._recall_choices(connection)
        plan = self.changes.plan(self.db, self._recipe(schema), schema)
        try:
            self._check_prune(plan)
        except TabwrightError as refusal:
            self.reporter.note(str(refusal))
        run = writer.Run(0, total=plan.total, skipped=plan.skipped)
        run.usage, run.seconds = self._estimated(plan, schema)
        pending = len(plan.pending) + len(plan.extended)
        return Outcome(run, schema, pruned=plan.gone, pending=pending, all_ids=plan.all_ids)

    def _estimated(self, plan: RunPlan, schema: Schema | None) -> tuple[Usage, float]:
        count = len(plan.pending) + len(plan.extended) - len(plan.returning)
        return estimated(chain(self._among(plan.pending), self._to_extend(plan)), count, schema, self.runtime)

    def _check_cost(self, plan: RunPlan, schema: Schema | None) -> None:
        """Stop a run that would pay again for many stored documents, unless the user has chosen that."""
        if plan.paid_again > MOST_PAID_AGAIN and self.settings.only_new is None:
            raise UsageError(
                f"This change has {plan.paid_again:,} stored documents read again, and the run would take "
                f"{roughly(*self._estimated(plan, schema))}; pass --only-new to apply it to new documents alone, "
                "or --also-stored to apply it to all."
            )

    def perform(self, schema: Schema | None) -> Outcome:
        with database.writing(self.db) as connection:
            schema = self.job.schema_in(connection, schema)
            self.job.check_schema_file(connection, schema)
            request = self.job.request_on_record(connection)
            for change in adopting.adopt_schema(connection, schema, request, self.db) if schema else ():
                self.reporter.note(change)
            self._recall_choices(connection)
            if schema:
                duplicates.share_decisions(connection, schema)
            self._forget_redone_borders(connection)
            adopt_calibration(connection, self.runtime.calibration)
            used = {"ask": self.job.ask, "redo": list(self.job.redo)}
            used["prompts"] = keep_program(connection, Program.of(self.runtime.pipeline()).model_dump())
            self.run = writer.begin_run(connection, self.settings.without_secrets() | used)
        self.committer = Committer(self.run, self.runtime, self.recall, self.began)
        try:
            outcome = Outcome(self.run, schema or self._inferred_schema(self.job.ask or ""))
            self._bring_up_to_date(outcome)
        except BaseException as error:
            self.run.state, self.run.error = "stopped", str(error) or type(error).__name__
            with suppress(TabwrightError):
                self._conclude()
            raise
        self.run.state = "finished"
        outcome.fill_rates, outcome.warnings = self._conclude()
        outcome.duplicates = self.duplicates
        outcome.projection = self.watch.projection(self.run) if self.watch else None
        return outcome

    def _recall_choices(self, connection: Connection) -> None:
        """Load what the model has settled for this database: the mode of each field, and where each PDF is split."""
        self.runtime.modes |= get_meta(connection, MODES) or {}
        self.borders |= get_meta(connection, BORDERS) or {}

    def _forget_redone_borders(self, connection: Connection) -> None:
        """Have a PDF that the user names in `--redo` split anew."""
        for word in self.job.redo if self.borders else ():
            files = {
                digest[:FILE_DIGEST_PREFIX] for digest in redo.digests(connection, word, self.collection.name_of(word))
            }
            for digest in [digest for digest in self.borders if digest[:FILE_DIGEST_PREFIX] in files]:
                del self.borders[digest]

    def _conclude(self) -> tuple[FillRates, list[str]]:
        """Store the run's end, settle duplicates and names, and return the fill rates and their warnings."""
        run, committer = self.run, self.committer
        committer.flush()
        with database.writing(self.db) as connection:
            run.error = run.error or committer.health.problem(connection, run)
            committer.save_run(connection)
            if committer.health.came_back_empty(connection, run):
                redo.mark_empty(connection, run.id, self.changes.empty_runs)
            for key, value in ((MODES, self.runtime.modes), (BORDERS, self.borders)):
                if value:
                    set_meta(connection, key, value)
            if committer.schema and run.state == "finished" and run.done + run.partial:
                rate_by_collection(connection, committer.schema, run.id)
            if committer.schema:  # A copy that has just come back may lack the later decisions.
                duplicates.share_decisions(connection, committer.schema)
            duplicates.mark_duplicates(connection)
            self.duplicates = duplicates.count_duplicates(connection, self.collection.locations)
            if schema := committer.schema:
                resolve_names(connection, schema)
            if not schema or not run.done + run.partial:
                return {}, []
            fill_rates.count(connection, schema, run.id)
            return fill_rates.rates(connection, run.id), fill_rates.warnings(connection, schema, run.id)

    def _check_prune(self, plan: RunPlan) -> None:
        check_prune(self.changes.stored, plan.lost, self.collection.folder_names, self.job.confirm_prune)

    def _recipe(self, schema: Schema | None) -> Recipe:
        return recipe_of(self.settings, schema, self.job.request, self.runtime.own_code)

    def _among(self, ids: Iterable[str]) -> Iterator[Document]:
        return (document for document in self.changes.documents() if document.id in ids) if ids else iter(())

    def _inferred_schema(self, request: str) -> Schema | None:
        """Infer a schema from a sample and make its tables. Return None if not one document can be read."""
        texts = candidate_texts(self.changes.documents(), self.runtime)
        if not texts:
            return None
        schema = inferred_schema(self.job, texts, self.runtime, self.recall)
        with database.writing(self.db) as connection:
            if changes := adopting.check_schema(connection, schema, self.db):
                advice = "set --db to a new file, or give a --schema"
                raise UsageError(f"The inferred schema would change what {self.db} holds ({changes[0]}); {advice}.")
            adopting.adopt_schema(connection, schema, request, self.db)
        return schema

    def _bring_up_to_date(self, outcome: Outcome) -> None:
        schema, run, committer = outcome.schema, self.run, self.committer
        if schema:
            self.reporter.schema_fixed(schema)
            self.job.write_schema_file(schema)
        recipe = self._recipe(schema)
        plan = self.changes.plan(self.db, recipe, schema)
        outcome.ids = {
            name: plan.ids.get(name, [] if name in plan.read else None) for name in self.collection.locations
        }
        outcome.all_ids = plan.all_ids
        self._check_prune(plan)
        self._check_cost(plan, schema)
        if self.job.sample:
            self.watch = SampleWatch(self.runtime, plan)
            committer.observe = self.watch.observe
        committer.schema, committer.recipe, committer.stored = schema, recipe.id, self.changes.stored
        run.total, run.skipped, outcome.pruned = plan.total, plan.skipped, plan.gone
        run.partial, run.failed = plan.given_up["partial"], plan.given_up["failed"]
        for note in plan.notes():
            self.reporter.note(note)
        with database.writing(self.db) as connection:
            add_recipe(connection, recipe, plan.recipes)
            self._apply(connection, schema, plan)
            if not plan.read and not plan.extended:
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
            for document in map(self.runtime.parsers.prepared, self._among(left)):
                cause = f"it has the content of {left[document.id]}, which was not read whole"
                committer.add([(document, Extraction(None, [cause], interrupted=True))])
        committer.flush()
        read = [self._source_record(name, plan) for name in plan.read]
        with database.writing(self.db) as connection:
            sources.keep_columns(connection, {name: plan.kept[name] for name, *_ in plan.twins if name in plan.kept})
            self._remove_replaced(connection, schema, plan)
            sources.save_sources(connection, read)

    def _source_record(self, name: str, plan: RunPlan) -> tuple[str, str | None, int, str | None]:
        stamp = None if name in plan.unfinished else self.collection.stamp(name)
        return name, stamp, plan.read[name], self.collection.digest(name) if name in plan.in_pieces else None

    def _remove_replaced(self, connection: Connection, schema: Schema | None, plan: RunPlan) -> None:
        """Remove the earlier parts of each file on none of whose present parts the run has failed."""
        if not plan.replaced:
            return
        failing = sources.sources_with_failures(connection, [name for ids in plan.unreadable.values() for name in ids])
        replaced = [name for name in plan.replaced if self.changes.stored[name].source not in failing]
        writer.delete_documents(connection, schema, replaced, for_good=True)
        flag_pruned(connection, [name for name in replaced if name in plan.replaced_and_lost])
        if replaced:
            self.reporter.note(f"{len(replaced):,} earlier documents are replaced by the present parts of their files")

    def _apply(self, connection: Connection, schema: Schema | None, plan: RunPlan) -> None:
        """Carry out the part of the plan that needs no model."""
        sources.change_digests(connection, plan.reread)
        sources.restore_documents(connection, plan.restored)
        transfer(connection, plan.transfers)
        self._copy(connection, schema, plan.stored_twins)
        sources.move_documents(connection, plan.moved)
        sources.keep_columns(connection, plan.kept)
        if plan.gone:
            replies.drop_quotes_of(connection, plan.gone)
        sources.leave_out(connection, plan.left_out)
        writer.delete_documents(connection, schema, plan.mended + plan.gone, for_good=True)
        if plan.gone:
            flag_pruned(connection, plan.lost)
            drop_taggers_of_pruned(connection, self.settings.cache)
            drop_probes_of_pruned(connection)
            connection.execute("UPDATE _runs SET pruned_documents = ? WHERE id = ?", [plan.gone, self.run.id])
        writer.save_run(connection, self.run)

    def _learned_under(self, kind: str) -> str:
        """Return the recipe under which learned extractors are kept.

        What earlier runs learned lasts until the user changes something, or redoes the outdated.
        """
        with database.reading(self.db) as connection:
            recipe = (get_meta(connection, key_of(kind)) or {}).get("recipe")
        lasts = recipe in self.changes.current and "outdated" not in self.job.redo
        return str(recipe) if lasts else self.committer.recipe

    def _adopt_conventions(self, documents: Iterator[Document]) -> Iterator[Document]:
        """Learn how numbers and dates are written from the stored documents and the first of these.

        Return all of these documents, as the iterator is partly used up.
        """
        if self.settings.locale:
            return documents
        head = list(islice(documents, MOST_DOCUMENTS // 2))
        head[:OPENED_AHEAD] = in_parallel(self.runtime.parsers.opened, head[:OPENED_AHEAD])
        texts = [document.text for document in head if document.text]
        texts += reader.sample_texts(self.db, MOST_DOCUMENTS - len(texts), MOST_CHARACTERS + 1)
        self.runtime.conventions = with_collection(Conventions(), texts)
        return chain(head, documents)

    def _copy(self, connection: Connection, schema: Schema | None, twins: list[Twin]) -> dict[str, str]:
        """Copy each twin's rows from its original. Return those whose original failed, each with that original."""
        copied = sources.copy_documents(connection, schema, twins, self.run.id) if schema else {}
        if schema:
            replay(connection, schema, copied)
        for status in copied.values():
            setattr(self.run, status, getattr(self.run, status) + 1)
        return {name: twin for name, _, twin, _ in twins if name not in copied}

    def _reader(self, schema: Schema, learned: Learned) -> DocumentReader:
        return DocumentReader(self.runtime, schema, self.runtime.pipeline(), learned, self.recall, self.tally)

    def _to_extend(self, plan: RunPlan) -> Iterator[Document]:
        from_sources = self._among(plan.extended.keys() - plan.from_stored_text)
        return chain(from_sources, stored_texts(self.db, plan.from_stored_text))

    def _with_replies(self, documents: Iterator[Document], plan: RunPlan, among: Container[str]) -> Iterator[Document]:
        in_order = chain(*plan.ids.values(), plan.from_stored_text)
        replayable = (name for name in in_order if name in plan.replayable and name in among)
        return with_earlier_replies(documents, replayable, self.db, self.journal)

    def _extend(self, schema: Schema, plan: RunPlan) -> None:
        """Ask the model only for the fields that are new, or are defined anew."""
        documents = self._adopt_conventions(self._with_replies(self._to_extend(plan), plan, plan.extended))
        reader_for = partial(self._reader, learned=Learned())
        Extender(schema, plan.extended, reader_for, self.runtime, self.committer).run(documents)

    def _extract(self, outcome: Outcome, plan: RunPlan) -> None:
        schema, pending = outcome.schema, self._with_replies(self._among(plan.pending), plan, plan.pending)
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
        if not schema.kinds:
            self._read(schema, documents, total, self.committer.add, outcome.savings)
            return
        router = Router(self.runtime, schema, self.committer.add)
        router.route(documents, total)
        for kind, ids in router.ids.items():
            self.reporter.note(f"{kind}: {len(ids):,} of {total:,} documents")
            of_kind = router.opened(self._among(ids))
            self._read(schema.kinds[kind], of_kind, len(ids), router.committing(kind), outcome.savings, kind)

    def _read(
        self,
        schema: Schema,
        documents: Iterator[Document],
        total: int,
        commit: Callable[[Results], None],
        savings: Savings,
        kind: str = "",
    ) -> None:
        recipe = self._learned_under(kind)
        learned = LearnedStore(self.settings, recipe, self.runtime.learned, kind)
        document_reader = self._reader(schema, learned.load())
        document_reader.pipeline.probe = reviewed_probe(document_reader, recipe, kind, total)
        workers = Cluster(document_reader, self.committer) if self.settings.cluster else Workers(document_reader)
        Cascade(workers, learned.save, SelfTaughtProbe(workers, recipe, kind), savings).run(documents, total, commit)

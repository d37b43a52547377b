"""The Python verbs. Heavy libraries are imported inside them, so that `import tabwright` is instant."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from tabwright.core.answer import Answer
from tabwright.core.errors import UsageError
from tabwright.store.meta import stored_schema

if TYPE_CHECKING:
    import pandas
    import pyarrow
    import pydantic

    from tabwright.core.settings import Settings
    from tabwright.flows.extraction import Outcome

Sources = str | Path | Sequence[str | Path]


@dataclass(frozen=True, kw_only=True)
class Result:
    """The counts of one run. Its tables are read from the database, and so include earlier runs' rows."""

    db: Path
    tables: list[str]
    done: int
    partial: int
    failed: int
    skipped: int
    model_calls: int
    prompt_tokens: int
    reply_tokens: int
    cost: float | None
    seconds: float
    schema: dict[str, Any] | None = field(repr=False)
    pruned: int = 0
    pending: int = 0
    cells: dict[str, int] = field(default_factory=dict)
    without_model: int = 0
    audited: int = 0
    calls_saved: int = 0
    changes: list[str] = field(default_factory=list)
    cached_tokens: int = 0
    run: int = 0
    problem: str | None = None
    """What went wrong with the run as a whole: most documents failed, or every field came back empty."""
    pruned_documents: list[str] = field(default_factory=list, repr=False)
    fill_rates: dict[str, dict[str, dict[str, float | None]]] = field(default_factory=dict, repr=False)
    """By table and column: the share of rows with a value in this `run`, and in `earlier` ones."""

    def to_arrow(self, table: str | None = None) -> pyarrow.Table:
        """A user table, `_cells` or `_documents`. The name may be left out if there is one user table."""
        from tabwright.store import database, reader

        with database.reading(self.db) as connection:
            schema = stored_schema(connection)
            known = {known.name: known for known in schema.tables} if schema else {}
            name = next(iter(known)) if table is None and len(known) == 1 else table
            if schema and name in known:
                return reader.table_batches(connection, schema, known[name]).read_all()
            if name in reader.EVIDENCE_TABLES:
                return reader.evidence_batches(connection, name).read_all()
        raise UsageError(f"Name one of the tables: {', '.join([*known, *reader.EVIDENCE_TABLES])}.")

    def to_pandas(self, table: str | None = None) -> pandas.DataFrame:
        import pandas
        import pyarrow

        # With NumPy's types, one NULL would turn a column of integers into floats.
        nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}
        frame: pandas.DataFrame = self.to_arrow(table).to_pandas(types_mapper=nullable.get)
        return frame


def extract(
    sources: str | Path | Sequence[str | Path],
    *,
    ask: str | None = None,
    schema: str | Path | dict[str, Any] | list[Any] | type[pydantic.BaseModel] | None = None,
    db: str | Path | None = None,
    tools: Sequence[Callable[..., Any] | str] = (),
    dry_run: bool = False,
    redo: str | Path | Sequence[str | Path] = (),
    confirm_prune: int = 0,
    **settings: Any,
) -> Result:
    """Extract tables from files, folders or globs into a DuckDB file.

    Give `ask` (plain words) or `schema` (a JSON Schema, a template of nulls, the path of either, the name of a
    ready schema, or a Pydantic model). `tools` are typed functions for the agent. Any setting may be passed by
    name, such as `model`, `locale` or `password`. A document that fails raises nothing: it is counted in the
    result, and `status` gives its cause. With `dry_run` nothing is done, and the calls, tokens, cost and seconds
    are estimates for the `pending` documents. `redo` extracts stored documents again: "outdated" for those made by an
    older version, "run:3" for a run's, or ids, files and folders.
    """
    from tabwright.core.settings import load_settings
    from tabwright.flows.extraction import run_extraction
    from tabwright.flows.job import Job
    from tabwright.flows.runtime import Reporter

    chosen = load_settings(db=db, **settings)
    redone = list(map(str, _listed(redo)))
    job = Job(_listed(sources), ask, schema, tools=tools, dry_run=dry_run, redo=redone, confirm_prune=confirm_prune)
    return _result(chosen.db, run_extraction(job, chosen, Reporter()))


def export(
    db: str | Path | None = None,
    *,
    format: str,
    out: str | Path,
    evidence: bool = False,
    min_confidence: float | None = None,
    overwrite: bool = False,
) -> list[Any]:
    """Write the tables as parquet, csv, xlsx or jsonl, or the reviewed documents as a dataset.

    Returns the paths written, or the URLs if `out` is one. Cells below `min_confidence` are left empty. Without
    `overwrite`, only an earlier export is replaced.
    """
    from tabwright.core.remote import is_url
    from tabwright.core.settings import load_settings
    from tabwright.store.export import export_database, export_to_url

    file, form = load_settings(db=db).db, format.lower()
    if is_url(out):
        return export_to_url(file, form, str(out), evidence, min_confidence, overwrite)
    return export_database(file, form, Path(out).expanduser(), evidence, min_confidence, overwrite)


def status(db: str | Path | None = None) -> dict[str, Any]:
    """Counts of documents and rows, the failures with their causes, and the last run."""
    from tabwright.core.settings import load_settings
    from tabwright.store.reader import status_of

    return status_of(load_settings(db=db).db)


@overload
def ask(question: str, sources: Any = (), *, after: str = "", **settings: Any) -> Answer: ...


@overload
def ask(question: list[str], sources: Any = (), **settings: Any) -> list[Answer]: ...


def ask(question: str | list[str], sources: Any = (), *, after: str = "", **settings: Any) -> Answer | list[Answer]:
    """Answer a question, or a list of them as a Prefect flow.

    `sources` are databases, Parquet, CSV and XLSX files, a folder of documents, a pandas, Polars or Arrow table, or a
    dict of such tables by name. With none it asks the database `db`. `after` is the question on which this one
    follows. Any setting may be passed by name, such as `engine` or `votes`.
    """
    from tabwright.core.settings import load_settings
    from tabwright.datasets.questions import Question
    from tabwright.flows.asking import answer_many
    from tabwright.flows.conversation import Conversation
    from tabwright.flows.runtime import Reporter

    is_one = (
        hasattr(sources, "__arrow_c_stream__") or isinstance(sources, str | dict) or not isinstance(sources, Iterable)
    )
    listed = [
        own if isinstance(own, str | Path | dict) else {"data": own} for own in ([sources] if is_one else sources)
    ]
    chosen = load_settings(**settings)
    if isinstance(question, str):
        with closing(Conversation(listed, chosen, Reporter())) as conversation:
            return conversation.ask(question, after)
    questions = [Question(at, text, after=after) for at, text in enumerate(question)]
    return [outcome.answer for outcome in answer_many(questions, listed, chosen, Reporter())]


def eval(dataset: str | Path, **options: Any) -> dict[str, Any]:
    """Score extraction or answers against a labelled dataset, and return what `tabwright eval --json` prints.

    The options are named like the command's flags, and `without` is a list of stages.
    """
    from tabwright.flows.evaluation import Trial
    from tabwright.flows.runtime import Reporter
    from tabwright.flows.scoring import run_evaluation

    stages = options.pop("without", ())
    options |= {"without": (stages,) if isinstance(stages, str) else tuple(stages), "dataset": Path(dataset)}
    options |= {"calibrate": Path(options["calibrate"])} if options.get("calibrate") else {}
    own, settings = _divided(Trial, options | {"out": Path(options.get("out", "evals"))})
    return run_evaluation(Trial(**own), settings, Reporter())


def optimize(dataset: str | Path, *, out: str | Path, **options: Any) -> dict[str, Any]:
    """Save better prompts as a program in `out`, and return what `tabwright optimize --json` prints."""
    from tabwright.flows.optimization import Study, run_optimization
    from tabwright.flows.runtime import Reporter

    own, settings = _divided(Study, options | {"dataset": Path(dataset), "out": Path(out).expanduser()})
    return run_optimization(Study(**own), settings, Reporter())


def learn(dataset: str | Path, *, out: str | Path, overwrite: bool = False, **settings: Any) -> dict[str, Any]:
    """Save extractors that need no model as a program in `out`, and return what `tabwright learn --json` prints."""
    from tabwright.core.settings import load_settings
    from tabwright.flows.learning import run_learning
    from tabwright.flows.runtime import Reporter

    return run_learning(Path(dataset), Path(out).expanduser(), load_settings(**settings), Reporter(), overwrite)


def memory_add(sources: Sources | Answer, **settings: Any) -> dict[str, Any]:
    """Remember schemas, error patterns, datasets, runs or an answer. Returns `added`, `merged` and `problems`."""
    from tabwright.core.settings import load_settings
    from tabwright.flows.runtime import Reporter
    from tabwright.flows.seeding import accept, seed_memory

    if isinstance(sources, Answer):
        return accept(sources, load_settings(**settings))
    paths = list(map(Path, _listed(sources)))
    return seed_memory(paths, load_settings(**settings), Reporter().note)


def memory_list(*, kind: str | None = None, source: str | None = None, **settings: Any) -> list[dict[str, Any]]:
    """Each entry's `id`, `kind`, `seen`, `source` and `text`."""
    from tabwright.core.settings import load_settings
    from tabwright.memory.bank import Bank

    return Bank(load_settings(**settings)).listed(kind, source)


def memory_forget(
    ids: str | Sequence[str] = (),
    *,
    kind: str | None = None,
    source: str | None = None,
    everything: bool = False,
    **settings: Any,
) -> int:
    """Remove the entries that match all that is given, and return how many they were."""
    from tabwright.core.settings import load_settings
    from tabwright.memory.bank import Bank

    if not (ids or kind or source or everything):
        raise UsageError("Say what to forget: ids, --kind, --source or --all.")
    return Bank(load_settings(**settings)).forget([ids] if isinstance(ids, str) else list(ids) or None, kind, source)


def _listed(given: Sources) -> list[str | Path]:
    return [given] if isinstance(given, str | Path) else list(given)


def _divided(job: Any, options: dict[str, Any]) -> tuple[dict[str, Any], Settings]:
    """The options that are fields of the job, and the others as settings."""
    from tabwright.core.settings import load_settings

    own = {member.name: options.pop(member.name) for member in fields(job) if member.name in options}
    return own, load_settings(**options)


def _result(db: Path, outcome: Outcome) -> Result:
    run, schema, savings = outcome.run, outcome.schema, outcome.savings
    return Result(
        db=db.absolute(),
        tables=[table.name for table in schema.tables] if schema else [],
        schema=schema.source if schema else None,
        run=run.id,
        problem=run.error,
        pruned=len(outcome.pruned),
        pruned_documents=outcome.pruned,
        fill_rates=outcome.fill_rates,
        pending=outcome.pending,
        **{name: getattr(run, name) for name in ("done", "partial", "failed", "skipped", "seconds")},
        **asdict(run.usage),
        **dict[str, Any](vars(savings), cells=dict(savings.cells)),
    )

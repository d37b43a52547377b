"""The Python verbs. Heavy libraries are imported inside them, so that `import tabwright` is instant."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from tabwright import dispatch
from tabwright.core.answer import Answer
from tabwright.core.errors import UsageError
from tabwright.core.public import Document
from tabwright.result import Result

if TYPE_CHECKING:
    import dspy
    import pydantic

Sources = str | Path | Sequence[str | Path]


def extract(
    sources: Any = None,
    *,
    ask: str | None = None,
    schema: str | Path | dict[str, Any] | list[Any] | type[pydantic.BaseModel] | None = None,
    db: str | Path | None = None,
    tools: Sequence[Callable[..., Any] | str] | Mapping[str, Any] = (),
    dry_run: bool = False,
    redo: str | Path | Sequence[str | Path] = (),
    confirm_prune: int = 0,
    texts: Iterable[str] | None = None,
    keep: str | Sequence[str] = (),
    sample: int | None = None,
    mixed: bool = False,
    **settings: Any,
) -> Result:
    """Extract tables into a DuckDB file, or with `db=":memory:"` into none.

    `sources` are files, folders or globs, bytes, the documents of `read`, a pandas, Polars or Arrow table, or a list of
    dicts; `texts` are plain strings. Of a table, `text_column` may name several columns, or `path_column` one with
    paths, and `keep` those that are stored beside the rows.

    Give `ask` (plain words) or `schema` (a JSON Schema, a template of nulls, the path of either, the name of a
    ready schema, a Pydantic model, or a list of several). `tools` are typed functions for the agent, or a dict of them
    by schema or field, and `prepare` is a function from a document to the text that the model is to see.

    Any setting may be passed by name, such as `model`, `instructions` or `locale`. With `dry_run` nothing is done, and
    the calls, tokens, cost and seconds are estimates for the `pending` documents. `redo` extracts stored documents
    again: "outdated" for those made by an older version, "run:3" for a run's, or ids, files and folders. `sample` works
    on only so many documents, and gives a `projection` for all.

    A document that fails is counted in the result, and `status` gives its cause. If most documents fail, or all come
    back empty, `RunFailedError` is raised, with the result as its `result`.
    """
    from tabwright.core.settings import load_settings
    from tabwright.readers.given import given_sources
    from tabwright.runs.job import Job
    from tabwright.runs.notebook import reporter_here

    settings |= {"keep": keep or None}
    given, redone = given_sources(sources, texts, settings), list(map(str, _listed(redo)))
    job = Job(given, ask, schema, dry_run=dry_run, redo=redone, confirm_prune=confirm_prune, sample=sample, mixed=mixed)
    return dispatch.extraction(job, load_settings(db=db, tools=tools, **settings), reporter_here())


def read(sources: Any = None, *, texts: Iterable[str] | None = None, **settings: Any) -> Iterator[Document]:
    """Yield the documents of the sources that `extract` takes, each with its text. It calls no model.

    `extract` takes these documents too, also after your own code has chosen among them or changed them.
    """
    from tabwright.core.settings import load_settings
    from tabwright.readers.documents import read_documents
    from tabwright.readers.given import given_sources

    given = given_sources(sources, texts, settings)
    return read_documents(given, load_settings(**settings))


def export(
    db: str | Path | None = None,
    *,
    format: str | None = None,
    out: str | Path | None = None,
    evidence: bool = False,
    min_confidence: float | None = None,
    overwrite: bool = False,
    to: str | Path | None = None,
    made_by: bool = False,
    precision: float | None = None,
) -> Any:
    """Write the tables as parquet, csv, xlsx or jsonl, or the reviewed documents as a dataset.

    Returns the paths written, or the URLs if `out` is one. Cells below `min_confidence` are left empty, or with
    `precision` all but the most cells for which the audit shows it. Without `overwrite`, only an earlier export is
    replaced. `made_by` adds the model and the program of each row.

    With `to`, the copy in PostgreSQL, SQLite or a folder of Parquet files is brought up to date, and the counts of
    documents are returned.
    """
    from tabwright.core.settings import load_settings
    from tabwright.store.exports.destinations import export_tables
    from tabwright.store.exports.export import Contents

    contents = Contents(evidence, min_confidence, made_by, precision)
    return export_tables(load_settings(db=db).db, format=format, out=out, to=to, contents=contents, overwrite=overwrite)


def explain(document: str, field: str | None = None, *, db: str | Path | None = None) -> dict[str, Any]:
    """Return the `calls` that were made about a stored document, and its `cells` with what the checks decided."""
    from tabwright.core.settings import load_settings
    from tabwright.store.database import reading
    from tabwright.store.explaining import explanation

    with reading(load_settings(db=db).db) as connection:
        return explanation(connection, str(document), field)


def status(db: str | Path | None = None) -> dict[str, Any]:
    """Return the counts of documents and rows, the failures with their causes, the last run and the audit."""
    from tabwright.core.settings import load_settings
    from tabwright.store.reader import status_of

    return status_of(load_settings(db=db).db)


@overload
def ask(question: str, sources: Any = (), *, after: str = "", **settings: Any) -> Answer: ...


@overload
def ask(question: list[str], sources: Any = (), **settings: Any) -> list[Answer]: ...


def ask(question: str | list[str], sources: Any = (), *, after: str = "", **settings: Any) -> Answer | list[Answer]:
    """Answer a question, or a list of them side by side.

    `sources` are databases, Parquet, CSV and XLSX files, a folder of documents, a pandas, Polars or Arrow table, or a
    dict of such tables by name. With none it asks the database `db`. `after` is the question on which this one
    follows. Any setting may be passed by name, such as `engine` or `votes`.
    """
    from tabwright.core.settings import load_settings
    from tabwright.datasets.questions import Question
    from tabwright.questions.asking import answer_many
    from tabwright.questions.conversation import Conversation
    from tabwright.runs.runtime import Reporter

    is_one = (
        hasattr(sources, "__arrow_c_stream__") or isinstance(sources, str | dict) or not isinstance(sources, Iterable)
    )
    listed = [
        source if isinstance(source, str | Path | dict) else {"data": source}
        for source in ([sources] if is_one else sources)
    ]
    chosen = load_settings(**settings)
    if isinstance(question, str):
        with closing(Conversation(listed, chosen, Reporter())) as conversation:
            return conversation.ask(question, after)
    questions = [Question(at, text, after=after) for at, text in enumerate(question)]
    outcomes = dispatch.answering(partial(answer_many, questions, listed, chosen, Reporter()))
    return [outcome.answer for outcome in outcomes]


def eval(dataset: Sources, **options: Any) -> dict[str, Any]:
    """Score extraction or answers against a labelled dataset, and return what `tabwright eval --json` prints.

    The options are named like the command's flags, and `without` is a list of stages. `metric` is a function of an
    example and a prediction, as DSPy's are. The dataset, `model` and `program` may each be a list, for a grid.
    """
    from tabwright.runs.runtime import Reporter

    return dispatch.evaluation(options | {"dataset": dataset}, Reporter())


def past_runs(out: str | Path = "evals") -> dict[str, list[dict[str, Any]]]:
    """Return the past `evaluations` and `optimizations` that a folder has on record, the latest first."""
    from tabwright.store.evaluations import Evaluations

    return Evaluations(Path(out).expanduser()).listed()


def optimize(dataset: str | Path | None = None, *, out: str | Path, **options: Any) -> dict[str, Any]:
    """Save better prompts as a program in `out`, and return what `tabwright optimize --json` prints.

    Without a dataset it learns from what was reviewed in `db`. `metric` and `optimizer` may be DSPy's or your own.
    """
    from tabwright.runs.runtime import Reporter

    return dispatch.optimization(options | {"dataset": dataset, "out": out}, Reporter())


def learn(
    dataset: str | Path, *, out: str | Path, overwrite: bool = False, against_model: bool = False, **settings: Any
) -> dict[str, Any]:
    """Save extractors that need no model as a program in `out`, and return what `tabwright learn --json` prints."""
    from tabwright.core.settings import load_settings
    from tabwright.experiments.learning import run_learning
    from tabwright.runs.runtime import Reporter

    return run_learning(
        Path(dataset), Path(out).expanduser(), load_settings(**settings), Reporter(), overwrite, against_model
    )


def program(schema: Any, saved: str | Path | None = None, **settings: Any) -> dspy.Module:
    """Return extraction as a DSPy module from a `text` to its `record`, on the model of `dspy.configure`.

    It starts from the default prompts or those of a `saved` program. Pass it to `extract` as `program`, or save it with
    its method `export`.
    """
    from tabwright.core.settings import load_settings
    from tabwright.modules.public import ExtractionProgram
    from tabwright.modules.setup import Setup
    from tabwright.readers.schema_file import schema_from
    from tabwright.runs.runtime import Reporter, Runtime

    with Runtime(load_settings(program=saved, **settings), Reporter()) as runtime:
        setup = Setup(schema_from(schema), runtime.conventions, runtime.learned.extractors())
        return ExtractionProgram(runtime.pipeline(), setup)


def probe_optimizer(validation: int = 30) -> Any:
    """Return a DSPy optimizer whose `compile(program, trainset=examples)` gives the module of `program` a probe.

    The model reads the first `validation` examples, and the probe gets the fields that it reads better there.
    """
    from tabwright.modules.public import LearnProbe

    return LearnProbe(validation)


def examples(dataset: str | Path, split: str = "train", *, schema: Any = None, **settings: Any) -> list[dspy.Example]:
    """Return a dataset's labelled documents as DSPy examples, each with the input `text` and its `record`."""
    from tabwright.core.settings import load_settings
    from tabwright.datasets.cells import Labels
    from tabwright.datasets.dspy_examples import as_dspy
    from tabwright.datasets.examples import Dataset
    from tabwright.readers.parsers import Parsers

    chosen = load_settings(**settings)
    labelled = Dataset(Path(dataset), chosen.locale, schema)
    with Parsers(chosen) as parsers:
        found = labelled.opened(labelled.split(split), parsers)
    for problem in found.problems:
        warnings.warn(f"Label left out: {problem}", stacklevel=2)
    labels = Labels(labelled.schema, found)
    return [as_dspy(example, labels) for example in found.examples]


def metric(
    example: dspy.Example, prediction: dspy.Prediction, trace: Any = None, pred_name: Any = None, pred_trace: Any = None
) -> float:
    """Return exact cell F1, as `eval` scores one document. While DSPy bootstraps, only a whole right record passes."""
    from tabwright.datasets.dspy_examples import exact_f1

    score = exact_f1(example, prediction)
    return float(score == 1) if trace is not None and pred_name is None else score


def lm(**settings: Any) -> dspy.LM:
    """Return the model of these settings for `dspy.configure`: by default the embedded one, which needs no key."""
    from tabwright.core.settings import load_settings
    from tabwright.llm.gateway import open_gateway
    from tabwright.runs.runtime import Reporter

    gateway = open_gateway(load_settings(**settings), Reporter().note)
    gateway.keep_open()
    return gateway.lm


def memory_add(sources: Sources | Answer, **settings: Any) -> dict[str, Any]:
    """Remember schemas, error patterns, datasets, runs or an answer. Returns `added`, `merged` and `problems`."""
    from tabwright.core.settings import load_settings
    from tabwright.experiments.seeding import accept, seed_memory
    from tabwright.runs.runtime import Reporter

    if isinstance(sources, Answer):
        return accept(sources, load_settings(**settings))
    paths = list(map(Path, _listed(sources)))
    return seed_memory(paths, load_settings(**settings), Reporter().note)


def memory_list(*, kind: str | None = None, source: str | None = None, **settings: Any) -> list[dict[str, Any]]:
    """List the memory's entries, each with its `id`, `kind`, `seen`, `source` and `text`."""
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


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable) else list(given)

"""Answer one question directly, or many as a Prefect flow."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import dspy

from tabwright.core.answer import Answer
from tabwright.core.catalog import Catalog
from tabwright.core.conventions import conventions_of
from tabwright.core.decoding import cleaned
from tabwright.core.document import Document
from tabwright.core.errors import DocumentError, TabwrightError, UsageError
from tabwright.core.settings import Settings
from tabwright.datasets.questions import Question
from tabwright.flows.catalogs import open_catalog
from tabwright.flows.citing import cited
from tabwright.flows.runtime import Reporter, Runtime
from tabwright.llm.embedder import remembering
from tabwright.memory.recall import Recall
from tabwright.modules.attempts import QueryContext
from tabwright.modules.choosing import ChooseAnswer
from tabwright.modules.coding import CodeAnswer
from tabwright.sandbox.running import check_pandas

logger = logging.getLogger("tabwright")


class Outcome(NamedTuple):
    question: Question
    answer: Answer
    failed: bool = False
    """The question could not be put, as opposed to having no answer."""


def context_for(catalog: Catalog, settings: Settings) -> QueryContext:
    if settings.engine == "pandas":
        check_pandas()
    conventions, embed = conventions_of(settings.locale), remembering(settings.embedder)
    return QueryContext(catalog, settings.engine, settings.code_timeout, settings.votes, conventions, embed)


class Asker:
    def __init__(self, runtime: Runtime, module: dspy.Module | None = None, recall: Recall | None = None) -> None:
        self.runtime, self.recall = runtime, recall or Recall(runtime.settings, runtime.reporter.note)
        self.module = module or runtime.programmed(ChooseAnswer() if runtime.strategy == "narrow" else CodeAnswer())
        self._opening = threading.Lock()

    def outcome(self, question: Question, catalog: Catalog) -> Outcome:
        text = cleaned(question.text).strip()
        context = replace(
            context_for(catalog, self.runtime.settings), solved=self.recall.solved(catalog, text), model=self._model
        )
        try:
            result = self.module(text, context)
            return Outcome(question, cited(result.answer, result.sql, context))
        except TabwrightError:
            raise
        except Exception as error:  # A fault on one question must not cost the others.
            logger.debug("The question %s failed", question.id, exc_info=True)
            cause = (
                str(error) if isinstance(error, DocumentError) else f"internal error, {type(error).__name__}: {error}"
            )
            return Outcome(question, Answer(None, reason=cause), True)

    @contextmanager
    def _model(self) -> Iterator[None]:
        with self._opening:
            gateway = self.runtime.model(with_server=False)
        with gateway.in_use():
            yield


def answer_one(question: str, sources: Sequence[str | Path], settings: Settings, reporter: Reporter) -> Answer:
    with Runtime(settings, reporter) as runtime:
        return _answered(question, sources, runtime, nullcontext())


@contextmanager
def answering(settings: Settings, reading: AbstractContextManager[Any]) -> Iterator[Callable[[str], Answer]]:
    """One question after another over the database, with the model kept. `reading` is held while that is open."""
    with Runtime(settings, Reporter()) as runtime:
        yield lambda question: _answered(question, (), runtime, reading)


def _answered(
    question: str, sources: Sequence[str | Path], runtime: Runtime, reading: AbstractContextManager[Any]
) -> Answer:
    if not question.strip():
        raise UsageError("The question is empty.")
    skipped: list[str] = []
    with reading:
        catalog = open_catalog(sources or [runtime.settings.db], runtime.settings, skipped.append)
    outcome = Asker(runtime).outcome(Question(1, question), catalog)
    if outcome.failed:
        raise TabwrightError(f"The question could not be answered: {outcome.answer.reason}.")
    return replace(outcome.answer, notes=[*outcome.answer.notes, *skipped])


def answer_many(
    questions: Sequence[Question],
    sources: Sequence[str | Path],
    settings: Settings,
    reporter: Reporter,
    folder: Path = Path(),
    commit: Callable[[Outcome], None] = lambda outcome: None,
) -> list[Outcome]:
    """A question's `table` is a table of the sources, or a file, which is looked for in `folder` first."""
    skipped: list[str] = []
    needs_sources = sources or not all(question.tables or question.error for question in questions)
    shared = open_catalog(sources or [settings.db], settings, skipped.append) if needs_sources else {}
    catalogs = {tables: _catalog(tables, shared, folder, settings) for tables in {q.tables for q in questions}}
    context_for(shared, settings)
    outcomes: list[Outcome] = []
    with Runtime(settings, reporter) as runtime:
        asker = Asker(runtime)

        def work(document: Document) -> Outcome:
            question = questions[int(document.id)]
            catalog = question.error or catalogs[question.tables]
            if isinstance(catalog, str):
                return Outcome(question, Answer(None, reason=catalog), True)
            outcome = asker.outcome(question, catalog)
            outcome.answer.notes.extend(skipped * (not question.tables))
            return outcome

        def keep(results: list[tuple[Document, Outcome]]) -> None:
            for _, outcome in results:
                outcomes.append(outcome)
                commit(outcome)

        documents = (Document(str(at), "", question.text) for at, question in enumerate(questions))
        runtime.over("ask", "Answering", documents, len(questions), work, keep)
    return outcomes


def _catalog(tables: tuple[str, ...], shared: Catalog, folder: Path, settings: Settings) -> Catalog | str:
    """Or why there is none."""
    if not tables:
        return shared
    files = [next((p for p in (folder / name, Path(name)) if os.path.isfile(p)), None) for name in tables]
    named = {
        n: t
        for n, t in shared.items()
        for name in tables
        if name.lower() in (n.lower(), t.source.lower(), Path(t.source).stem.lower())
    }
    if named and not all(files):
        return {
            name: replace(t, links=tuple(link for link in t.links if link.parent in named)) for name, t in named.items()
        }
    try:
        return strict_catalog([file or folder / name for file, name in zip(files, tables, strict=True)], settings)
    except TabwrightError as error:
        return str(error).rstrip(".")


def strict_catalog(files: Sequence[Path], settings: Settings) -> Catalog:
    problems: list[str] = []
    catalog = open_catalog(files, settings, problems.append)
    if problems:
        raise UsageError(problems[0])
    return catalog

"""A dataset of questions with their tables opened, and the queries that give their labelled answers."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tabwright.core.answer import Answer, Solved
from tabwright.core.catalog import Catalog
from tabwright.core.decoding import cleaned
from tabwright.core.document import Document
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.settings import Settings
from tabwright.core.threads import in_parallel
from tabwright.datasets.accuracy import is_right
from tabwright.datasets.examples import split_file
from tabwright.datasets.questions import Question, read_questions
from tabwright.grounding.words import keys
from tabwright.questions.asking import Asker, strict_catalog


class PosedQuestion(NamedTuple):
    """A labelled question with its tables."""

    question: Question
    catalog: Catalog

    @property
    def document(self) -> Document:
        """The question as a document, whose digest changes with the question and with its tables' files."""
        parts = [self.question.after + self.question.text, *(table.file.parent.stem for table in self.catalog.values())]
        digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()
        return Document(cleaned(str(self.question.id)), "", self.question.text, file_digest=digest)

    def accepts(self, answer: Answer) -> bool:
        """Tell whether an answer agrees with the label."""
        return is_right(answer.answer, self.question.answer, self.question.type or "category")


class LabelledQuestions:
    """A folder of labelled questions. `problems` gathers why some labels were left out."""

    def __init__(self, folder: Path, settings: Settings, notify: Callable[[str], None]) -> None:
        self.folder, self.settings, self.notify = folder.expanduser(), settings, notify
        self.name = cleaned(self.folder.resolve().name)
        self.problems: list[str] = []
        self._catalogs: dict[tuple[str, ...], Catalog] = {}

    def questions(self, split: str) -> list[Question]:
        if not (path := split_file(self.folder, split)):
            raise UsageError(f"{self.folder} has no {split}.jsonl, {split}.csv or {split}.xlsx.")
        return read_questions(path, labelled=True)

    def cases(self, questions: Sequence[Question], limit: int | None = None) -> list[PosedQuestion]:
        """Open the tables of up to `limit` questions, and leave out those that cannot be used."""
        cases: dict[str, PosedQuestion] = {}
        for question in questions:
            if len(cases) == limit:
                break
            try:
                if question.error or str(question.id) in cases:
                    raise UsageError(question.error or f"the id {question.id!r} is used twice")
                cases[str(question.id)] = PosedQuestion(question, self._catalog(question.tables))
            except UsageError as error:
                self.problems.append(str(error) if question.error else f"{question.id}: {str(error).rstrip('.')}")
        if not cases:
            raise UsageError(f"There is no usable label: {self.problems[0]}.")
        return list(cases.values())

    def training(self) -> list[PosedQuestion]:
        """Return the train cases, without the questions that the test split asks of the same tables."""
        tested = (
            {(keys(q.text), q.tables) for q in self.questions("test")} if split_file(self.folder, "test") else set()
        )
        train = self.questions("train")
        kept = [question for question in train if (keys(question.text), question.tables) not in tested]
        if len(kept) < len(train):
            self.notify(f"{len(train) - len(kept)} train questions are in the test split too and are left out")
        return self.cases(kept) if kept else []

    def _catalog(self, tables: tuple[str, ...]) -> Catalog:
        if tables not in self._catalogs:
            files = [self.folder / name for name in tables]
            if outside := [file for file in files if not file.resolve().is_relative_to(self.folder.resolve())]:
                raise UsageError(f"the table {outside[0]} lies outside the dataset's folder")
            self._catalogs[tables] = strict_catalog(files, self.settings)
        return self._catalogs[tables]


def solved(cases: Sequence[PosedQuestion], asker: Asker) -> list[tuple[PosedQuestion, Solved]]:
    """Return the cases for which the model writes a program that gives the label, each with that program."""

    def solve(case: PosedQuestion) -> list[tuple[PosedQuestion, Solved]]:
        with suppress(DocumentError):
            result = asker.module(case.question.text, asker.asking(case.catalog), case.question.after)
            # A wrong program gives the right yes or no too often to look past the one that won.
            for answer in [result.answer, *result.candidates * (case.question.type != "boolean")]:
                if answer.answer not in (None, []) and case.accepts(answer):
                    return [(case, Solved(result.answer.question, {asker.runtime.settings.engine: answer.code}))]
        return []

    with asker.runtime.model().in_use():
        return [pair for found in in_parallel(solve, cases) for pair in found]

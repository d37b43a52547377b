"""Files of questions, with or without their answers."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from tabwright.core.answer import ANSWER_TYPES, type_of
from tabwright.core.decoding import cleaned, read_text
from tabwright.core.errors import DocumentError, UsageError
from tabwright.datasets.examples import split_file
from tabwright.readers.data import grids
from tabwright.readers.tabular import json_objects, lowered

SAMPLE_ROWS = 20
"""So many rows of a file are looked at to tell whether it holds questions."""
Fields = Iterator[tuple[int, dict[str, Any] | None]]


@dataclass(frozen=True)
class Question:
    """One question of a file, with the tables that it asks about and its answer, if the file gives them."""

    id: Any
    text: str
    tables: tuple[str, ...] = ()
    answer: Any = None
    type: str | None = None
    error: str | None = None
    """Why its line cannot be used."""
    after: str = ""
    """The question on which it follows."""


def holds_questions(folder: Path) -> bool:
    """Whether a folder is a dataset of questions and answers, rather than one of labelled documents."""
    folder = folder.expanduser()
    if not folder.is_dir() or (folder / "schema.json").exists():
        return False
    for path in (path for path in sorted(folder.iterdir()) if path == split_file(folder, path.stem)):
        with suppress(DocumentError, OSError):
            if any(row and {"question", "answer"} <= set(row) for _, row in islice(_fields(path), SAMPLE_ROWS)):
                return True
    return False


def read_questions(path: Path, labelled: bool = False) -> list[Question]:
    """Read a file of questions. With `labelled`, a question without an answer and a table gets an error."""
    try:
        questions = [_question(path, number, row, labelled) for number, row in _fields(path)]
    except (DocumentError, OSError) as error:
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if all(question.error for question in questions):
        raise UsageError(f"There is no usable question: {questions[0].error}." if questions else f"{path} is empty.")
    return questions


def _question(path: Path, number: int, row: dict[str, Any] | None, labelled: bool) -> Question:
    row = row or {}
    name, text, table = row.get("id"), row.get("question"), row.get("table") or []
    name, tables = number if name in (None, "") else name, table if isinstance(table, list) else [table]
    answer, kind = row.get("answer"), str(row.get("type") or "").strip().lower()
    if answer is not None and not kind and not isinstance(answer, str):
        kind = type_of([[answer]]) if not isinstance(answer, list) else type_of([[item] for item in answer * 2])
    cause = None
    if not isinstance(text, str) or not text.strip():
        cause = 'it has no "question"'
    elif labelled and ("answer" not in row or not tables):
        cause = 'it needs an "answer" and a "table"'
    elif labelled and kind not in ANSWER_TYPES and answer is not None:
        cause = f'its "type" must be one of {", ".join(ANSWER_TYPES)}'
    where = tuple(str(table_name).strip().replace("\\", "/") for table_name in tables)
    error, after = cause and f"{path}, line {number}: {cause}", cleaned(str(row.get("after") or ""))
    return Question(name, cleaned(str(text or "")), where, answer, kind, error, after)


def _fields(path: Path) -> Fields:
    suffix = path.suffix.lower()
    if suffix == ".txt":
        lines = enumerate(read_text(path).split("\n"), 1)
        yield from ((number, {"question": line.strip()}) for number, line in lines if line.strip())
    elif suffix in (".csv", ".tsv"):
        yield from _below_header(grids.csv_rows(path, grids.delimiter_of(path)))
    elif suffix == ".xlsx":
        for _, rows in grids.sheets(path, lambda note: None):
            yield from _below_header(rows)
    else:
        for number, row in json_objects(path):
            yield number, None if isinstance(row, str) else lowered(row)


def _below_header(rows: Iterator[list[str]]) -> Fields:
    header: list[str] = []
    for number, cells in enumerate(rows, 1):
        if "question" in (lowered := [cell.lower() for cell in cells]):
            header = lowered
        elif header and any(cells):
            yield number, dict(zip(header, cells, strict=False))
    if not header:
        raise DocumentError("it has no column named question")

"""Labels kept in a spreadsheet: one line for each row of a table, beside its document's id, text or file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tabwright.core.conventions import Conventions
from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Cell, Row
from tabwright.core.records import letters_and_digits, record_of
from tabwright.core.schema import Column, Schema, Table
from tabwright.datasets.labels import Labelled, settled_by, typed_label
from tabwright.readers.delimited import from_header
from tabwright.readers.workbook import sheet_texts

_DOCUMENT_COLUMNS = ("id", "text", "file")
Rows = list[tuple[int, list[str]]]
Place = tuple[Table, Column]


class SheetLine(NamedTuple):
    """One line of a sheet, with its cells sorted into the document's, the schema's and the further ones."""

    sheet: str
    number: int
    document: dict[str, str]
    cells: dict[Place, str]
    error: str | None
    further: dict[str, str]


def sheet_labels(path: Path, schema: Schema, conventions: Conventions) -> Iterator[Labelled]:
    """Yield one label for each document of a spreadsheet, gathered from all the lines that name it."""
    documents: dict[str, tuple[Labelled, Row]] = {}
    lines = [line for title, sheet in _sheets(path).items() for line in _lines(title, sheet, schema)]
    conventions = settled_by(((place[1], cell) for line in lines for place, cell in line.cells.items()), conventions)
    for title, number, document, cells, error, further in lines:
        name = document.get("id") or document.get("file") or document.get("text") or f"{title}#{number}"
        label, root = documents.setdefault(name, (Labelled(number, document.get("id")), Row(schema.root)))
        label.text, label.file = label.text or document.get("text"), label.file or document.get("file")
        label.further = further | label.further
        label.named.update(path for table, column in cells for path in (table.path, (*table.path, *column.path)))
        try:
            if error:
                raise ValueError(error)
            _add_line(root, cells, conventions)
        except ValueError as cause:
            label.line, label.error = number, f"{cause} (sheet {title})" if title else str(cause)
    if not documents:
        raise DocumentError("it has no rows below a header with a column text or file")
    for label, root in documents.values():
        label.record = record_of(root)
        yield label


def _lines(title: str, sheet: Rows, schema: Schema) -> Iterator[SheetLine]:
    start = next((at for at, (_, cells) in enumerate(sheet) if _is_header(cells)), None)
    if start is None:
        return
    header = sheet[start][1]
    roles = _roles(header, schema, title)
    for number, cells in sheet[start + 1 :]:
        given = {role: cell for role, cell in zip(roles, cells, strict=False) if role and cell}
        if given and cells != header:
            document = {role: cell for role, cell in given.items() if isinstance(role, str)}
            error = "it has more cells than the header; quote its text" if any(cells[len(header) :]) else None
            further = {
                name: cell for name, role, cell in zip(header, roles, cells, strict=False) if name and cell and not role
            }
            values = {role: cell for role, cell in given.items() if isinstance(role, tuple)}
            yield SheetLine(title, number, document, values, error, further)


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and any(cell.strip().lower() in _DOCUMENT_COLUMNS for cell in cells)


def _roles(header: list[str], schema: Schema, sheet: str) -> list[str | Place | None]:
    """Tell what each column holds. A field that two tables have is written TABLE.FIELD, or on a sheet of that name."""
    places = [(table, column) for table in (schema.root, *schema.root.children) for column in table.columns]
    roles: list[str | Place | None] = []
    for name in header:
        wanted = name.casefold()
        found = _headed(name, places)
        found = [(t, c) for t, c in found if letters_and_digits(t.name) == letters_and_digits(sheet)] or found
        if wanted in _DOCUMENT_COLUMNS and wanted not in roles:
            roles.append(wanted)
        elif len(found) > 1:
            raise DocumentError(f"several tables have the column {name!r}; write {found[0][0].name}.{name}")
        else:
            roles.append(found[0] if found else None)
    if not {"text", "file"} & set(roles) or any(isinstance(role, tuple) for role in roles) or sheet:
        return roles
    raise DocumentError("its header names no column of the schema")


def _headed(heading: str, places: list[Place]) -> list[Place]:
    """Find the columns that a heading names.

    It is tried as an exact name, then as a name in any case, spacing and punctuation, then as a synonym.
    """
    wanted = letters_and_digits(heading)

    def is_among(table: Table, names: Iterable[str]) -> bool:
        return any(wanted in (letters_and_digits(name), letters_and_digits(f"{table.name}.{name}")) for name in names)

    return (
        [(table, column) for table, column in places if heading in (column.name, f"{table.name}.{column.name}")]
        or [(table, column) for table, column in places if is_among(table, [column.name])]
        or [(table, column) for table, column in places if is_among(table, column.synonyms)]
        or [
            (table, table.columns[0])
            for table, _ in places
            if table.plain_list and wanted == letters_and_digits(table.name)
        ]
    )


def _add_line(root: Row, cells: dict[Place, str], conventions: Conventions) -> None:
    rows = {root.table: root}
    for (table, column), cell in cells.items():
        if (value := typed_label(column, cell, conventions)) is not None:
            rows.setdefault(table, Row(table)).add(Cell(column.name, value))
    root.children += [row for row in rows.values() if row is not root]


def _sheets(path: Path) -> dict[str, Rows]:
    def tidy(cells: list[str]) -> list[str]:
        return [cell.strip().strip("\x1a\0") for cell in cells]

    def refuse(problem: str) -> None:
        raise DocumentError(problem)

    if path.suffix.lower() == ".xlsx":
        return {title: list(enumerate(map(tidy, rows), 1)) for title, rows in sheet_texts(path, refuse)}
    records = list(from_header(path, _is_header))
    if records and records[-1].unclosed:
        refuse(f"line {records[-1].line} opens a quote that is never closed")
    return {"": [(record.line, tidy(record.cells)) for record in records]}

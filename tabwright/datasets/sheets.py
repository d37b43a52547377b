"""Labels kept in a spreadsheet: one line for each row of a table, beside its document's id, text or file."""

import csv
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tabwright.core.conventions import Conventions
from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Cell, Row
from tabwright.core.records import record_of
from tabwright.core.schema import Column, Schema, Table
from tabwright.datasets.labels import Labelled, typed_label
from tabwright.readers.decoding import open_text

_DOCUMENT_COLUMNS = ("id", "text", "file")
Sheet = list[tuple[int, list[Any]]]
Place = tuple[Table, Column]


def sheet_labels(path: Path, schema: Schema, conventions: Conventions) -> Iterator[Labelled]:
    documents: dict[str, tuple[Labelled, Row]] = {}
    for title, sheet in (_workbook(path) if path.suffix.lower() == ".xlsx" else {"": _csv(path)}).items():
        start = next((at for at, (_, cells) in enumerate(sheet) if _is_header(cells)), None)
        if start is None:
            continue
        header = sheet[start][1]
        roles = _roles([str(name).strip() for name in header], schema, title)
        for line, cells in sheet[start + 1 :]:
            given = {role: cell for role, cell in zip(roles, cells, strict=False) if role and cell != ""}
            if not given or cells == header:
                continue
            name = str(given.get("id", given.get("file") or given.get("text") or f"{title}#{line}"))
            label, root = documents.setdefault(name, (Labelled(line, given.get("id")), Row(schema.root)))
            label.text, label.file = label.text or str(given.get("text", "")), label.file or given.get("file")
            try:
                if any(cell != "" for cell in cells[len(header) :]):
                    raise ValueError("it has more cells than the header; quote its text")
                _add_line(root, {role: cell for role, cell in given.items() if isinstance(role, tuple)}, conventions)
            except ValueError as error:
                label.line, label.error = line, f"{error} (sheet {title})" if title else str(error)
    if not documents:
        raise DocumentError("it has no rows below a header with a column text or file")
    for label, root in documents.values():
        label.record = record_of(root)
        yield label


def _is_header(cells: list[Any]) -> bool:
    return len(cells) > 1 and any(str(cell).lower() in _DOCUMENT_COLUMNS for cell in cells)


def _roles(header: list[str], schema: Schema, sheet: str) -> list[str | Place | None]:
    """What each column holds. A field that two tables have is written TABLE.FIELD, or on a sheet of that name."""
    places = [(table, column) for table in (schema.root, *schema.root.children) for column in table.columns]
    roles: list[str | Place | None] = []
    for name in header:
        wanted = name.casefold()
        found = [(t, c) for t, c in places if wanted in (c.name.casefold(), f"{t.name}.{c.name}".casefold())]
        found = [(t, c) for t, c in found if c.name == name] or found
        found = [(t, c) for t, c in found if t.name.casefold() == sheet.casefold()] or found
        if wanted in _DOCUMENT_COLUMNS and wanted not in roles:
            roles.append(wanted)
        elif len(found) > 1:
            raise DocumentError(f"several tables have the column {name!r}; write {found[0][0].name}.{name}")
        else:
            roles.append(found[0] if found else None)
    if not {"text", "file"} & set(roles) or any(isinstance(role, tuple) for role in roles) or sheet:
        return roles
    raise DocumentError("its header names no column of the schema")


def _add_line(root: Row, cells: dict[Place, Any], conventions: Conventions) -> None:
    rows = {root.table: root}
    for (table, column), cell in cells.items():
        rows.setdefault(table, Row(table)).add(Cell(column.name, typed_label(column, cell, conventions)))
    root.children += [row for row in rows.values() if row is not root]


def _csv(path: Path) -> Sheet:
    csv.field_size_limit(2**31 - 1)
    with open_text(path) as file:
        lines = file.readlines()
    for mark in ",;\t|":
        if any(
            _is_header([cell.strip() for cell in next(csv.reader([line], delimiter=mark), [])]) for line in lines[:20]
        ):
            reader, sheet, line = csv.reader(lines, delimiter=mark, skipinitialspace=True), [], 1
            for cells in reader:
                sheet.append((line, [cell.strip().strip("\x1a") for cell in cells]))
                line = reader.line_num + 1
            return sheet
    return []


def _workbook(path: Path) -> dict[str, Sheet]:
    import openpyxl

    def tidy(cell: Any) -> Any:
        return "" if cell is None else cell.strip() if isinstance(cell, str) else cell

    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise DocumentError(f"it is not a readable XLSX file ({error})") from None
    return {
        sheet.title: [(line, [tidy(cell) for cell in cells]) for line, cells in enumerate(sheet.values, 1)]
        for sheet in book.worksheets
    }

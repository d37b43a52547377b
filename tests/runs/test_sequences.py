"""Random sequences of all that a user does, against a plain model of what they should then have.

No value or decision is lost without a flag, no document counts twice, and the copy equals the database. The language
model is scripted. A failure prints its steps.
"""

import random
import re
import sqlite3
import threading
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from itertools import count
from pathlib import Path

import pytest
from pages import pdf, text_at, write
from reruns import quick_run  # noqa: F401
from support import INTEGER, NUMBER, TEXT, record, table

import tabwright
from tabwright.core.conventions import Conventions
from tabwright.core.duck import in_memory
from tabwright.readers.formats import read_bytes
from tabwright.readers.parsers import Parsers
from tabwright.readers.reading import Reading
from tabwright.review.decisions import Decision, carry_out
from tabwright.store import database
from tabwright.store.decisions import corrections
from tabwright.store.decisions.editing import Editor
from tabwright.store.duplicates import DUPLICATES
from tabwright.store.meta import stored_schema

SEEDS, STEPS = range(4), 25
FILES = ("jan/a.txt", "jan/b.txt", "jan/scan.pdf", "feb/c.txt", "feb/scan.pdf")
TOTALS = {"integer": INTEGER, "number": NUMBER, "text": TEXT}
BILLS = range(1, 5)


def bill(number):
    """Give the lines of a bill. Every second one has a total that is no integer."""
    return [
        f"Bill of vendor: Firm{number} town: Town{number} total: {total_of(number)}",
        *(f"{item} delivered" for item in items_of(number)),
    ]


def total_of(number):
    return Decimal(10 * number) if number % 2 else Decimal(f"{10 * number}.5")


def items_of(number):
    return [f"Rope{number}", f"Nail{number}"]


@dataclass(frozen=True)
class Content:
    """What a document holds: the bills of its file, and which of them if it is a part of that."""

    is_pdf: bool
    in_file: tuple
    page: int | None = None

    @property
    def bills(self):
        return self.in_file if self.page is None else (self.in_file[self.page - 1],)


@dataclass
class Decided:
    """What a person decided on one content. Each value that they type is a new one."""

    vendor: str | None = None
    total: Decimal | None = None
    items: dict = field(default_factory=dict)
    """For an item that was read, its corrected name, or None if its row was removed."""
    added: list = field(default_factory=list)


class User:
    """Does each thing to Tabwright, and notes in plain values what it should lead to."""

    def __init__(self, seed, run, server):
        self.chance, self.run, self.typed = random.Random(seed), run, count(900)
        self.files, self.stored, self.decided = {}, {}, defaultdict(Decided)
        self.vendor, self.total, self.has_town, self.has_key = "vendor", "integer", False, bool(seed % 2)
        self.reads_backwards = False
        self.db, self.connection = in_memory()  # Opening a file would take half of the test's time.
        server.answer(record=self.reading, border="begins")
        for folder in ("jan", "feb"):  # A folder with no file is refused.
            self.write_file(f"{folder}/always.txt", (5 if folder == "jan" else 6,))

    def reading(self, question):
        stated = dict(reversed(re.findall(r"(\w+): (\S+)", question.text)))
        lines = [{"item": item} for item in re.findall(r"(\w+) delivered", question.text)]
        stated |= {"supplier": stated.get("vendor"), "lines": lines[::-1] if self.reads_backwards else lines}
        return {name: stated.get(name) for name in question.schema["properties"]["record"]["properties"]}

    @property
    def schema(self):
        earlier_name = "supplier" if self.vendor == "vendor" else "vendor"
        fields = {self.vendor: TEXT | {"x-renamed-from": earlier_name}, "total": TOTALS[self.total]}
        lines = table("item" if self.has_key else None, item=TEXT)
        return record(**fields, **({"town": TEXT} if self.has_town else {}), lines=lines)

    def write_file(self, name, bills):
        self.files[name] = Content(name.endswith(".pdf"), bills)
        pages = ([text_at(50, 50 + 20 * at, line) for at, line in enumerate(bill(number))] for number in bills)
        write(name, pdf(*pages) if name.endswith(".pdf") else "\n".join(bill(bills[0])).encode())

    def change_a_source(self):
        name = self.chance.choice(FILES)
        self.write_file(
            name, self.chance.choice([(1, 2), (1, 2, 3)]) if ".pdf" in name else (self.chance.choice(BILLS),)
        )
        return name, self.files[name].in_file

    def remove_a_source(self):
        name = self.chance.choice(FILES)
        if self.files.pop(name, None):
            Path(name).unlink()
        return name

    def extract(self, folders=None, **options):
        folders = folders or self.chance.choice([["jan"], ["feb"], ["jan", "feb"]])
        options |= {"split_pdfs": self.chance.random() < 0.5, "prune": self.chance.random() < 0.5}
        self.run(folders, db=self.db, schema=self.schema, confirm_prune=99, **options)
        for name in (name for name in self.stored | self.files if name.split("/")[0] in folders):
            if content := self.files.get(name):
                pages = range(1, len(content.in_file) + 1) if content.is_pdf and options["split_pdfs"] else ()
                self.stored[name] = {f"{name}#{n}-{n}": replace(content, page=n) for n in pages} or {name: content}
            elif options["prune"]:
                del self.stored[name]
        return folders, options

    def redo(self):
        self.reads_backwards = self.chance.random() < 0.5
        folder = self.chance.choice(["jan", "feb"])
        return self.reads_backwards, self.extract([folder], redo=folder)

    def change_the_schema(self):
        change = self.chance.choice(["rename", "retype", "retype", "add or drop"])
        if change == "rename":
            self.vendor = "supplier" if self.vendor == "vendor" else "vendor"
        elif change == "retype":
            self.total = self.chance.choice([kind for kind in TOTALS if kind != self.total])
        else:
            self.has_town = not self.has_town
        return change, self.total, self.extract()

    def review(self):
        document = self.chance.choice(self.counted_documents())
        decided, number = self.decided[self.documents[document]], next(self.typed)
        action = self.chance.choice(["vendor", "total", "correct", "remove_row", "add_row"])
        rows = self.query(f"SELECT _row, item FROM lines WHERE _document = '{document}' ORDER BY item")
        rows = [(row, item) for row, item in rows if item.startswith(("Rope", "Nail")) and item not in decided.items]
        if action == "vendor":
            decided.vendor = f"Typed{number}"
            self.decide(document, "record", 0, self.vendor, "correct", decided.vendor)
        elif action == "total":
            decided.total = Decimal(number if self.total == "integer" else f"{number}{self.chance.choice(['', '.5'])}")
            self.decide(document, "record", 0, "total", "correct", str(decided.total))
        elif action == "add_row" or not rows:
            decided.added.append(f"Typed{number}")
            [added] = self.decide(document, "lines", None, None, "add_row")
            self.decide(document, "lines", added.row_index, "item", "correct", decided.added[-1])
        else:
            row, item = self.chance.choice(rows)
            decided.items[item] = f"Typed{number}" if action == "correct" else None
            self.decide(document, "lines", row, "item", action, decided.items[item] or "")
        return document, action, number

    def sync(self):
        tabwright.export(self.db, to="sqlite:///copy.db")
        with closing(sqlite3.connect("copy.db")) as copy:
            for name in ("record", "lines"):
                columns = ", ".join(column for column, *_ in self.query(f"DESCRIBE {name}"))
                rows = f"SELECT {columns} FROM {name} ORDER BY _document, _row"
                assert as_numbers(copy.execute(rows).fetchall()) == as_numbers(self.query(rows))

    @property
    def documents(self):
        return {name: content for parts in self.stored.values() for name, content in parts.items()}

    def fits(self, total):
        return self.total != "integer" or total == int(total)

    def check(self):
        assert sorted(self.query("SELECT id, status FROM _documents")) == [
            (name, "done") for name in sorted(self.documents)
        ]
        contents = set(self.documents.values())
        once = {content for content in contents if content.page is None or replace(content, page=None) not in contents}
        counted = {self.documents[name]: name for name in self.counted_documents()}
        assert len(counted) == len(self.counted_documents())
        assert counted.keys() == once
        with database.reading(self.db) as connection:
            waiting = {as_number(decision.value) for decision in corrections.waiting(connection)}
            schema = stored_schema(connection)
            editors = {content: Editor(connection, schema, name) for content, name in counted.items()}
            rows = {
                content: [list(editor.rows(t).values()) for t in schema.tables] for content, editor in editors.items()
            }
        for content, ([fields], lines) in rows.items():
            self.check_values(content, fields, [line["item"] for line in lines], waiting)
        for content in self.decided.keys() - contents:
            decided = self.decided[content]
            assert {decided.vendor, decided.total, *decided.items.values(), *decided.added} - {None} <= waiting

    def check_values(self, content, fields, items, waiting):
        """Check that each value is the one that was decided, or else the one that the document states."""
        decided, first = self.decided[content], content.bills[0]
        assert fields[self.vendor] == (decided.vendor or f"Firm{first}")
        assert fields.get("town") == (f"Town{first}" if self.has_town else None)
        totals = [total for total in (decided.total, total_of(first)) if total and self.fits(total)]
        assert as_number(fields["total"]) == next(iter(totals), None)
        assert decided.total is None or self.fits(decided.total) or decided.total in waiting
        read = [decided.items.get(item, item) for number in content.bills for item in items_of(number)]
        assert sorted(items) == sorted([*filter(None, read), *decided.added])

    def query(self, sql):
        return self.connection.execute(sql).fetchall()

    def counted_documents(self):
        return [
            name for (name,) in self.query(f"SELECT id FROM _documents ANTI JOIN {DUPLICATES} USING (id) ORDER BY id")
        ]

    def decide(self, document, table_name, row, column, action, value=""):
        with database.writing(self.db) as connection:
            schema = stored_schema(connection)
            [stored] = (table for table in schema.tables if table.name == table_name)
            seen = column and Editor(connection, schema, document).rows(stored)[row][column]
            return carry_out(
                connection, schema, Decision(document, table_name, row, column, action, value, seen), Conventions()
            )


def as_number(value):
    return Decimal(str(value)) if re.fullmatch(r"[\d.]+", str(value)) else value


def as_numbers(rows):
    return [list(map(as_number, row)) for row in rows]


@pytest.fixture
def parsing_in_process(monkeypatch):
    """Spare each run the start of a parser's process."""
    one_at_a_time = threading.Lock()  # PDFium crashes if two threads use it.

    @cache
    def parsed(data, pages):
        return read_bytes(data, "scan.pdf", Reading(pages=pages))

    def opened(parsers, document):
        if not document.file or document.text:
            return document
        with one_at_a_time:
            text, layout = parsed(document.file.read_bytes(), document.pages)
        return replace(document, text=text, layout=layout)

    monkeypatch.setattr(Parsers, "opened", opened)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_or_counted_twice(seed, run, server, parsing_in_process):
    user = User(seed, run, server)
    for _ in FILES:
        print("change_a_source", user.change_a_source())
    print("extract", user.extract(["jan", "feb"]))
    weights = {user.review: 8, user.change_a_source: 5, user.remove_a_source: 2, user.sync: 2}
    weights |= {user.extract: 4, user.change_the_schema: 3, user.redo: 2}
    for step in [*user.chance.choices(list(weights), list(weights.values()), k=STEPS), user.extract, user.sync]:
        print(step.__name__, step())
        if step in (user.extract, user.change_the_schema, user.redo):
            user.check()

"""Small databases of invented invoices, written as a run would write them but without one."""

from decimal import Decimal

from support import NUMBER, TEXT, record, table

from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Extraction, Fault, Row
from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import load_settings
from tabwright.core.span import Span
from tabwright.store import adopting, database, writer
from tabwright.store.decisions.replay import replay

SOURCE = record(vendor=TEXT, total=NUMBER, lines=table(item=TEXT))
SCHEMA = parse_schema(SOURCE)


def invoice(name, vendor, total, withheld=False):
    """With `withheld`, the total and the only line have failed a check."""
    text = f"🧾 Invoice from {vendor}\n1 Harbour Road, AB 1 CD\nRope\nTotal {total}\nPay to Harbour Bank"

    def cell(column, words, value=None, refused=False):
        own = cell_of(text, column, words, value)
        return own.withheld(Fault.CONFLICT, "it has a rival") if refused else own

    root, line = Row(SCHEMA.root), Row(SCHEMA.root.children[0])
    root.add(cell("vendor", vendor))
    root.add(cell("total", total, Decimal(total), withheld))
    line.add(cell("item", "Rope", refused=withheld))
    root.children.append(line)
    return Document(name, f"{name}.txt", text), Extraction(root)


def cell_of(text, column, words, value=None, **more):
    """A cell that cites the first place at which the text has these words."""
    return Cell(column, value or words, Span(text.index(words), text.index(words) + len(words)), **more)


def store(*results, schema=SCHEMA, **given):
    settings = load_settings(**given)
    with database.writing(settings.db) as connection:
        adopting.adopt_schema(connection, schema, None, settings.db)
        run, stored = writer.begin_run(connection, settings.without_secrets()), writer.stored_documents(connection)
        replay(connection, schema, writer.save_documents(connection, schema, results, "recipe", run.id, stored))

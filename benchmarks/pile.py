"""Print what a pile of a few layouts costs with no labels and default settings, beside the model on every document.

    python benchmarks/pile.py DATA [invoices] [SHOP ...] [--work DIR]

The invoices are invented. A SHOP is a layout of DATA/swde_books. The model's F1 and tokens are those of the documents
that the run sampled, read again with `--no-learn`. Replies are kept in the cache, so an interrupted run goes on.
"""

import argparse
import json
import random
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from measuring import exact, print_head, print_row, show_progress, write_lines

import tabwright
from tabwright.datasets.examples import Dataset
from tabwright.readers.sources import read_file

PILE = 2000
FIRST, LAST = (
    ["Ida", "Jon", "Mira", "Olu", "Ravi", "Sana", "Tove"],
    ["Moe", "Berg", "Okafor", "Haddad", "Varga", "Quist"],
)
GOODS = ["Brass hinge", "Oak shelf", "Wall hook", "Door stop", "Felt pad", "Cable clip", "Lamp shade", "Drawer knob"]
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
LINE = {"type": "object", "properties": {"item": TEXT, "quantity": {"type": "integer"}, "amount": NUMBER}}
FIELDS = {
    "invoice_number": TEXT,
    "issued": TEXT | {"format": "date"},
    "customer": TEXT,
    "purchase_order": TEXT,
    "total": NUMBER,
}
INVOICE = {"title": "Invoice", "properties": FIELDS | {"lines": {"type": "array", "items": LINE}}}


def invoice(number: int) -> dict[str, Any]:
    """Make up an invoice in one of two layouts.

    A third of the first have no purchase order, and the second never has one.
    """
    chance = random.Random(number)
    lines = [
        {"item": item, "quantity": chance.randint(1, 40), "amount": chance.randint(500, 90_000) / 100}
        for item in chance.sample(GOODS, chance.randint(1, 3))
    ]
    day, total = date(2026, 1, 1) + timedelta(chance.randrange(360)), round(sum(line["amount"] for line in lines), 2)
    name, order = f"{chance.choice(FIRST)} {chance.choice(LAST)}", f"PO-{chance.randint(1000, 9999)}"
    record = {
        "invoice_number": f"{70000 + number}",
        "issued": day.isoformat(),
        "customer": name,
        "total": total,
        "lines": lines,
    }
    if number % 2:
        rows = "\n".join("| {item} | {quantity} | {amount:.2f} |".format(**line) for line in lines)
        record["purchase_order"] = order if number % 3 else None
        text = f"Harbour Supplies Ltd\nInvoice no: {record['invoice_number']}\nDate: {day:%d %B %Y}\nBill to: {name}\n"
        text += (
            f"Your order: {order}\n" * bool(number % 3)
            + f"| Description | Qty | Amount |\n{rows}\nTotal due: £{total:.2f}\nThank you"
        )
    else:
        rows = "\n".join("{quantity} x {item}  ${amount:.2f}".format(**line) for line in lines)
        text = f"NORTHMARKET\nSold to\n{name}\nInvoice #{record['invoice_number']} of {day:%b %d, %Y}\nItems\n{rows}\n"
        text += f"Balance ${total:.2f}\nPayable within 30 days"
    return {"id": str(number), "text": text, "record": record}


def written(name: str, data: Path, folder: Path) -> Dataset:
    books = data / "swde_books"
    if name == "invoices":
        labels, schema = list(map(invoice, range(PILE))), INVOICE
    else:
        pages = [json.loads(line) for split in ("train", "test") for line in (books / f"{split}.jsonl").open()]
        labels = [
            page | {"text": read_file(books / page["file"], "page.html").text}
            for page in pages
            if page["layout"] == name
        ]
        schema = json.loads((books / "schema.json").read_text())
    write_lines(folder / "test.jsonl", labels)
    write_lines(folder / "schema.json", [schema])
    return Dataset(folder)


def measure(dataset: Dataset) -> None:
    examples = dataset.split("test").examples

    def run(chosen: list[Any], **settings: Any) -> tuple[tabwright.Result, float, int]:
        texts = [{"id": example.document.id, "text": example.document.text} for example in chosen]
        result = tabwright.extract(texts, schema=dataset.schema.source, db=":memory:", reuse_replies=True, **settings)
        return result, exact(dataset, chosen, result.records()) / 100, result.prompt_tokens + result.reply_tokens

    result, f1, tokens = run(examples)
    makers = result.to_pandas("_cells").query("support != 'unsupported'").groupby("document")["producer"].agg(set)
    sampled = [example for example in examples if makers.get(example.document.id) == {"model"}]
    _, model_f1, model_tokens = run(sampled, learn=False)
    share = tokens / (model_tokens / len(sampled) * len(examples))
    print_row(
        dataset.name, len(examples), len(sampled), result.without_model, f"{share:.1%}", f"{f1:.3f}", f"{model_f1:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("piles", nargs="*", default=["invoices", "booksamillion", "christianbook"])
    parser.add_argument("--work", type=Path, default=Path("evals/pile"))
    arguments = parser.parse_intermixed_args()
    show_progress()
    print_head("Pile", "Documents", "Read by the model", "Without it", "Of the model's tokens", "F1", "The model's F1")
    for name in arguments.piles:
        measure(written(name, arguments.data, arguments.work / name))


if __name__ == "__main__":
    main()

"""Invented templates with their records, and a scripted model that knows those records."""

import json
import random
from pathlib import Path

from support import DATE, INTEGER, NUMBER, TEXT, query, record, table, write_jsonl

FIRST = ["Ida", "Jon", "Mira", "Olu", "Ravi", "Sana", "Tove", "Wen", "Yara", "Emil", "Noor", "Pia"]
LAST = ["Moe", "Berg", "Okafor", "Lindqvist", "Haddad", "Varga", "Quist", "Tanaka", "Ferro", "Dunne", "Aalto"]
GOODS = ["Brass hinge", "Oak shelf", "Wall hook", "Door stop", "Felt pad", "Cable clip", "Lamp shade", "Drawer knob"]
ORDER = record(
    buyer=TEXT,
    seller=TEXT,
    day=DATE,
    total=NUMBER,
    packers={"type": "array", "items": TEXT},
    lines=table(item=TEXT, count=INTEGER),
)


def order(number):
    chance = random.Random(number)
    buyer, seller, *packers = (f"{first} {chance.choice(LAST)}" for first in chance.sample(FIRST, 2 + 1 + number % 3))
    return {
        "buyer": buyer,
        "seller": seller,
        "day": f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
        "total": chance.randint(10_000, 99_999) / 100,
        "packers": packers,
        "lines": [{"item": item, "count": chance.randint(40, 99)} for item in chance.sample(GOODS, 1 + number % 4)],
    }


def slip(number, buyer="Buyer:", seller="Seller:"):
    own = order(number)
    rows = "\n".join(f"| {line['item']} | {line['count']} | pieces |" for line in own["lines"])
    return (
        f"Harbour Supplies\nPacking slip\nReference R{number}\n{buyer} {own['buyer']}\n{seller} {own['seller']}\n"
        f"Sent on {own['day']} by road\nPacked by {', '.join(own['packers'])}\n\n"
        f"| Article | Quantity | Unit |\n{rows}\n\n"
        f"Amount due\n{own['total']:,.2f} EUR\nThank you for your order\nReturns are free\nOpening hours\nFind a store"
    )


def swapped(number):
    """Return a slip whose labels stand as ever, but whose buyer and seller have changed places."""
    buyer, seller = order(number)["buyer"], order(number)["seller"]
    return slip(number).replace(f"{buyer}\nSeller: {seller}", f"{seller}\nSeller: {buyer}")


def card(number):
    """Another template: several fields in one line, and rows of two lines."""
    own = order(number)
    rows = "\n".join(f"Product: {line['item']}\nHow many: {line['count']}" for line in own["lines"])
    return (
        f"Northmarket online\nYour parcel R{number}\nWho and when\n{own['seller']} / {own['buyer']} / {own['day']}\n"
        f"Team: {' and '.join(own['packers'])}\nContents\n{rows}\nSum: {own['total']:.2f}\nNeed help?\nPrivacy notice"
    )


def collection(name, texts):
    return write_jsonl(name, ({"id": str(number), "text": text} for number, text in texts.items()))


def labelled(folder, texts):
    write_jsonl(f"{folder}/train.jsonl", ({"text": text, "record": order(number)} for number, text in texts.items()))
    Path(folder, "schema.json").write_text(json.dumps(ORDER))
    return folder


def number_in(question):
    return int(question.text.split(" R")[1].split()[0])


def knowing(question):
    return order(number_in(question))


def producers():
    return dict(query("SELECT producer, count(DISTINCT document) FROM _cells WHERE fault IS NULL GROUP BY 1"))

"""Save what this version stores as tests/formats/NAME.zip. Run it once for each new format; never replace a file.

PYTHONPATH=tests python tests/formats/make.py NAME          what a user sets up by hand
PYTHONPATH=tests python tests/formats/make.py NAME-used     what runs, optimizers and reviews leave behind
"""

import json
import os
import re
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from shops import ORDER, card, collection, knowing, labelled, order, slip
from support import (
    INTEGER,
    SCORES,
    TEXT,
    ChatServer,
    Raw,
    ScriptedEngine,
    answering,
    numbered,
    reading,
    record,
    table,
    thing,
    write_jsonl,
)

import tabwright
from tabwright.core.settings import load_settings
from tabwright.llm.gateway import Gateway
from tabwright.modules.examples import RECORDS
from tabwright.review.decisions import Decision
from tabwright.review.service import ReviewService

ADVICE = "The port is the last word."


def tiny_encoder(folder, texts):
    """Untrained, and small enough to keep a tagger in the repository."""
    import transformers

    words = sorted({word for text in texts for word in re.findall(r"\w+|\S", text.lower())})
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def store(server):
    model = server.settings | {"cache": "../cache"}
    server.answer(record=knowing)
    labelled("../orders", {number: slip(number) for number in range(10, 22)})
    shutil.copy("../orders/train.jsonl", "../orders/calibrate.jsonl")
    tabwright.optimize("../orders", out="program", optimizer="labels", **model)
    tabwright.learn("../orders", out="program", target_precision=0.8)
    tabwright.eval("../orders", split="calibrate", calibrate="program", name="first", **model)

    tabwright.extract(collection("in.jsonl", {1: slip(1), 2: slip(2), 3: ""}), schema=ORDER, **model)
    with closing(ReviewService(load_settings(memory=False))) as review:
        review.decide(Decision("1", "record", 0, "buyer", "correct", "Harbour Supplies", order(1)["buyer"]))
    pattern = write_jsonl(
        "../patterns.jsonl", [{"fault": "wrong_value", "field": "buyer", "revision": "Not the shop."}]
    )
    tabwright.memory_add(["../orders", pattern])

    notes = {f"we rang {order(number)['buyer']} about it": order(number)["buyer"] for number in range(400)}
    write_jsonl("../notes/train.jsonl", ({"text": text, "record": {"who": who}} for text, who in notes.items()))
    Path("../notes/schema.json").write_text(json.dumps(record(who=TEXT)))
    print(tabwright.learn("../notes", out="tagger", embedder=tiny_encoder("../encoder", notes)))


def optimized(server, model):
    """A teacher's instructions, and demonstrations from labels."""
    columns = dict.fromkeys(["beds", *(f"figure_{letter}" for letter in "abcdefgh")], INTEGER)
    ships = {f"Finch{chr(97 + number)}": 20 + number for number in range(16)}
    lines = [
        {
            "text": f"{name} sailed with {beds} berths, bound for Oslo",
            "record": {"port": "Oslo", "ships": [{"name": name, "beds": beds}]},
        }
        for name, beds in ships.items()
    ]
    write_jsonl("ships/train.jsonl", lines[2:])
    write_jsonl("ships/test.jsonl", lines[:2])
    Path("ships/schema.json").write_text(json.dumps(record(port=TEXT, ships=table("name", name=TEXT, **columns))))

    def read(question):
        ships = [{"name": question.text.split()[0]}] if question.demos > len(RECORDS) else []
        return {"port": "Oslo" if ADVICE in question.system else None, "ships": ships}

    server.answer(record=read)
    teacher = ChatServer()
    teacher.script = lambda question: Raw(json.dumps(dict.fromkeys(question.schema["properties"], ADVICE)))
    taught = {"teacher": "openai/strong", "teacher_base_url": teacher.url}
    print(tabwright.optimize("ships", out="narrow", optimizer="gepa", strategy="narrow", budget=300, **taught, **model))


def reviewed(server, model):
    """Every kind of decision, on files; then one file changes, and another changes and fails."""
    Path("slips").mkdir()
    for number in (1, 2, 3, 5):
        Path(f"slips/{number}.txt").write_text(slip(number))
    server.answer(record=lambda question: knowing(question) | {"seller": "Harbour Supplies"})
    tabwright.extract("slips", schema=ORDER, db="reviewed.duckdb", **model)
    first, second = order(1), order(2)
    with closing(ReviewService(load_settings(db="reviewed.duckdb"))) as review:
        for decision in (
            Decision("slips/1.txt", "record", 0, "seller", "correct", first["seller"], "Harbour Supplies"),
            Decision("slips/1.txt", action="accept_document"),
            Decision("slips/2.txt", "record", 0, "buyer", "clear", "", second["buyer"]),
            Decision("slips/2.txt", "lines", 0, "item", "remove_row", "", second["lines"][0]["item"]),
            Decision("slips/2.txt", "lines", action="add_row"),
            Decision("slips/2.txt", "lines", 3, "item", "correct", "Gift wrap", None),
            Decision("slips/3.txt", "record", 0, "seller", "correct", order(3)["seller"], "Harbour Supplies"),
            Decision("slips/5.txt", "record", 0, "seller", "correct", "Nobody", "Harbour Supplies"),
        ):
            review.decide(decision)
        review.undo()
    Path("slips/3.txt").write_text(slip(4))
    Path("slips/5.txt").write_text(slip(6))
    server.answer(record=lambda question: Raw("no") if " R6" in question.text else knowing(question))
    tabwright.extract("slips", schema=ORDER, db="reviewed.duckdb", **model)


def used(server):
    model = server.settings | {"cache": "../cache"}
    optimized(server, model)
    labelled("../orders", {number: (slip if number % 2 else card)(number) for number in range(10, 40)})
    tabwright.learn("../orders", out="rules", target_precision=0.8)
    reviewed(server, model)

    # An open request, and a revision that worked.
    server.answer(things=[thing("game", name="Ada", venue="today")] * 2, record={"game": [{"name": "Ada"}]})
    games = write_jsonl("games.jsonl", [{"text": "Ada won the long chess game today."}])
    tabwright.extract(games, ask="all about the game", db="asked.duckdb", **model)
    server.answer(record={"score": 77}, answers=numbered(lambda question: reading(question)["score"]))
    tabwright.extract(write_jsonl("one.jsonl", [{"text": "Eve scored 9."}]), schema=SCORES, db="fixed.duckdb", **model)

    # Every setting is the default, the model too, and the ids are FILE#ROW.
    scores = write_jsonl("scores.jsonl", [{"text": "Ada scored 1."}, {"text": "Ben scored 2."}])
    engine = ScriptedEngine(answering(record=reading))
    with patch("tabwright.runs.runtime.open_gateway", lambda settings, note: Gateway(engine, settings)):
        tabwright.extract(scores, schema=SCORES, db="defaults.duckdb")
    with closing(ReviewService(load_settings(db="defaults.duckdb", memory=False))) as review:
        review.decide(Decision("scores.jsonl#2", "record", 0, "name", "correct", "Benjamin", "Ben"))
    server.answer(record={"port": "Oslo"})
    tabwright.extract("ships/test.jsonl", schema="ships/schema.json", program="narrow", db="ships.duckdb", **model)


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name(sys.argv[1])
    if Path(f"{target}.zip").exists():
        sys.exit(f"{target}.zip exists already.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stored").mkdir()
        os.chdir(Path(folder, "stored"))
        os.environ["TABWRIGHT_HOME"] = "home"
        (used if target.name.endswith("-used") else store)(ChatServer())
        for lock in Path().rglob("*.lock"):
            lock.unlink()
        shutil.make_archive(str(target), "zip")

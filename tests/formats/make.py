"""Save what this version stores as tests/formats/NAME.zip. Run it once for each new format; never replace a file.

PYTHONPATH=tests python tests/formats/make.py NAME
"""

import json
import os
import re
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from shops import ORDER, collection, knowing, labelled, order, slip
from support import TEXT, ChatServer, record, write_jsonl

import tabwright
from tabwright.core.settings import load_settings
from tabwright.review.desk import Decision, Desk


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
    tabwright.learn("../orders", out="program")
    tabwright.eval("../orders", split="calibrate", calibrate="program", name="first", **model)

    tabwright.extract(collection("in.jsonl", {1: slip(1), 2: slip(2), 3: ""}), schema=ORDER, **model)
    with closing(Desk(load_settings(memory=False), print)) as desk:
        desk.decide(Decision("1", "record", 0, "buyer", "correct", "Harbour Supplies", order(1)["buyer"]))
    pattern = write_jsonl(
        "../patterns.jsonl", [{"fault": "wrong_value", "field": "buyer", "revision": "Not the shop."}]
    )
    tabwright.memory_add(["../orders", pattern])

    notes = {f"we rang {order(number)['buyer']} about it": order(number)["buyer"] for number in range(400)}
    write_jsonl("../notes/train.jsonl", ({"text": text, "record": {"who": who}} for text, who in notes.items()))
    Path("../notes/schema.json").write_text(json.dumps(record(who=TEXT)))
    print(tabwright.learn("../notes", out="tagger", embedder=tiny_encoder("../encoder", notes)))


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stored").mkdir()
        os.chdir(Path(folder, "stored"))
        os.environ["TABWRIGHT_HOME"] = "home"
        store(ChatServer())
        for lock in Path().rglob("*.lock"):
            lock.unlink()
        shutil.make_archive(str(target), "zip")

"""The tagger, trained for real on a small encoder and invented prose."""

import json
import random
from pathlib import Path

import pytest
from shops import FIRST, LAST, collection, producers
from support import INTEGER, TEXT, read_jsonl, record, table, unsliced_cells, write_jsonl

import tabwright

pytestmark = pytest.mark.real_model
MATCH = record(
    town=TEXT,
    weather={"enum": ["wet", "dry"]},
    players=table("name", name=TEXT, goals=INTEGER, fouls=INTEGER),
)
TOWNS = ["Hull", "Leith", "Bergen", "Cork", "Ghent", "Turku", "Porto", "Split", "Basel", "Lyon", "Graz", "Riga"]


def match(number):
    chance = random.Random(number)
    town, wet = chance.choice(TOWNS), chance.random() < 0.5
    names = zip(chance.sample(FIRST, 2), chance.sample(LAST, 2), strict=True)
    one, two = ({"name": " ".join(name), "goals": chance.randint(2, 30), "fouls": None} for name in names)
    one["fouls"] = chance.randint(2, 30)
    text = (
        f"{one['name']} scored {one['goals']} goals in {town} under {'heavy rain' if wet else 'clear skies'}, and "
        f"{two['name']} added {two['goals']}. {one['name'].split()[1]} also gave away {one['fouls']} fouls."
    )
    return text, {"town": town, "weather": "wet" if wet else "dry", "players": [one, two]}


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr("tabwright.extractors.tagger.training.MOST_TOKENS", 15_000)


def right_share():
    [file] = tabwright.export(format="jsonl", out="out.jsonl")
    lines = read_jsonl(file)
    return sum(line["record"] == match(int(line["id"]))[1] for line in lines) / len(lines)


def test_it_links_values_to_their_rows_and_reads_options_in_other_words(server):
    write_jsonl("games/train.jsonl", ({"text": text, "record": label} for text, label in map(match, range(100, 220))))
    Path("games/schema.json").write_text(json.dumps(MATCH))
    assert list(tabwright.learn("games", out="p")["extractors"]) == ["tagger"]
    source = collection("in.jsonl", {number: match(number)[0] for number in range(15)})
    tabwright.extract(source, schema=MATCH, program="p", memory=False, **server.settings)
    assert (producers(), unsliced_cells()) == ({"tagger": 15}, [])
    assert right_share() >= 0.9

    [network] = Path("p").glob("*.onnx")
    network.write_bytes(network.read_bytes()[:-1])
    with pytest.raises(tabwright.UsageError, match="is damaged"):
        tabwright.extract(source, schema=MATCH, program="p", **server.settings)


def test_a_long_run_over_prose_trains_it_from_the_models_records(server, monkeypatch, tmp_path):
    monkeypatch.setattr("tabwright.extractors.online.TAGGER_SAMPLES", (100,))
    labels = dict(map(match, range(520)))

    def knowing(question):
        label = labels[question.text]
        quote = question.text.split(" under ")[1].split(",")[0]
        return label | {"weather": {"quote": quote, "value": label["weather"]}}

    server.answer(record=knowing)
    source = collection("in.jsonl", dict(enumerate(labels)))
    result = tabwright.extract(source, schema=MATCH, rounds=0, memory=False, cache=tmp_path, **server.settings)
    assert result.without_model > 350 and right_share() >= 0.9

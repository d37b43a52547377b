"""What users wrote against a release, and what they stored with it, goes on working."""

import dataclasses
import inspect
import json
import shutil
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
import typer
from shops import ORDER, collection, knowing, order, producers, slip
from support import ROOT, TEXT, query, read_jsonl, record, unsliced_cells, write_jsonl

import tabwright
from tabwright.cli.main import app
from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import Settings, load_settings
from tabwright.memory.recall import Recall
from tabwright.review.server import application
from tabwright.review.service import ReviewService

pytestmark = pytest.mark.usefixtures("no_prefect")
FORMATS = ROOT / "tests" / "formats"


def public_surface():
    for name in tabwright.__all__:
        member = getattr(tabwright, name)
        if inspect.isfunction(member):
            for at, own in enumerate(inspect.signature(member).parameters.values()):
                place = f" at {at}" * (own.kind is own.POSITIONAL_OR_KEYWORD)
                yield f"{name}({own.replace(annotation=own.empty)}{place})"
        else:
            fields = [own.name for own in dataclasses.fields(member)] if dataclasses.is_dataclass(member) else []
            fields = [own for own in fields if not own.startswith("_")]
            methods = [own for own, value in vars(member).items() if callable(value) and not own.startswith("_")]
            yield f"{name}({member.__base__.__name__})"
            yield from (f"{name}.{own}" for own in fields + methods)
    yield from flags_of("tabwright", typer.main.get_command(app))
    yield from (f"setting {name}" for name in Settings.model_fields)
    routes = application(ReviewService.__new__(ReviewService), print, 0, "").routes
    yield from (f"route {min(route.methods)} {route.path}" for route in routes if hasattr(route, "methods"))


def flags_of(name, command):
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts]
        yield from (f"{name} {flag if flag.startswith('-') else flag.upper()}" for flag in flags)
    for own, child in getattr(command, "commands", {}).items():
        yield from flags_of(f"{name} {own}", child)


def test_the_public_functions_flags_settings_and_routes_stay():
    """A new name is added to the list. None is ever taken out of it."""
    assert sorted(public_surface()) == (ROOT / "tests" / "public.txt").read_text().splitlines()


@pytest.fixture(params=sorted(FORMATS.glob("*[0-9].zip")), ids=lambda file: f"format {file.stem}")
def stored(request, monkeypatch):
    shutil.unpack_archive(request.param, ".")
    monkeypatch.setenv("TABWRIGHT_HOME", "home")


def exported():
    return {line["id"]: line["record"] for line in read_jsonl(*tabwright.export(format="jsonl", out="out.jsonl"))}


def test_a_database_opens_whole_and_takes_more_documents_and_an_undo(stored, server):
    kept = {"1": order(1) | {"buyer": "Harbour Supplies"}, "2": order(2), "3": None}
    cited = [cell for cell in unsliced_cells() if cell[1] is not None]  # A value that was typed in may cite no words.
    assert (exported(), cited) == (kept, [])
    assert tabwright.status()["documents"] == {"done": 2, "partial": 0, "failed": 1}
    server.answer(record=knowing)
    source = collection("in.jsonl", {number: slip(number) for number in (1, 2, 4)})
    tabwright.extract(source, schema=ORDER, memory=False, prune=True, **server.settings)
    assert exported() == {"1": kept["1"], "2": order(2), "4": order(4)}
    with closing(ReviewService(load_settings(memory=False))) as review:
        review.undo()
    assert exported()["1"] == order(1)


def test_a_memory_is_listed_and_recalled(stored, word_vectors):
    assert [entry["kind"] for entry in tabwright.memory_list()] == ["template", *["example"] * 12, "pattern"]
    recall = Recall(load_settings(embedder="words"), pytest.fail)
    assert list(recall.examples(parse_schema(ORDER), slip(15))) == [(slip(own), order(own)) for own in range(10, 22)]
    assert [pattern.revision for pattern in recall.patterns("wrong_value", "buyer")] == ["Not the shop."]


def test_a_programs_rules_prompts_and_calibration_are_used(stored, server):
    server.answer(record=knowing)
    Path("tabwright.duckdb").unlink()
    source = collection("in.jsonl", {5: slip(5), 6: "Order R6 went to " + order(6)["buyer"], 17: slip(17)})
    # Format 1 kept none of its samples' lines, so the model reads the first slip.
    knows_lines = json.loads(Path("program/learned.json").read_text())["format_version"] > 1
    tabwright.extract(source, schema=ORDER, program="program", memory=False, **server.settings)
    assert (exported()["5"], exported()["6"]["buyer"]) == (order(5), order(6)["buyer"])
    assert exported()["17"] == order(17)
    assert producers() == ({"rule": 2, "model": 1} if knows_lines else {"rule": 1, "model": 2})
    assert query("SELECT DISTINCT calibrated FROM _cells") == [(True,)]


def test_a_tagger_reads_on(stored, server):
    names = {number: order(number)["buyer"] for number in range(5)}
    source = collection("in.jsonl", {number: f"we rang {name} about it" for number, name in names.items()})
    tabwright.extract(source, schema=record(who=TEXT), program="tagger", db="new.duckdb", **server.settings)
    assert query("SELECT value, producer FROM _cells", "new.duckdb") == [(name, "tagger") for name in names.values()]


def test_an_earlier_evaluation_can_be_compared_with(stored, server):
    server.answer(record=knowing)
    lines = ({"id": f"calibrate.jsonl#{at}", "text": slip(9 + at), "record": order(9 + at)} for at in (1, 2))
    write_jsonl("orders/test.jsonl", lines)
    Path("orders/schema.json").write_text(json.dumps(ORDER))
    comparison = tabwright.eval("orders", compare="first", memory=False, **server.settings)["comparison"]
    assert (comparison["examples"], comparison["difference"]["mean"]) == (2, 0)


@pytest.mark.parametrize(
    "name",
    [
        "tabwright.duckdb",
        "home/memory.duckdb",
        "evals/evals.duckdb",
        "program/program.json",
        "program/learned.json",
        "program/calibration.json",
    ],
)
def test_a_newer_format_is_refused_by_name_and_left_as_it_is(stored, server, name):
    file = Path(name)
    if file.suffix == ".json":
        file.write_text('{"format_version": 99, "predictors": 1, "layouts": 1, "weights": 1}')
    else:
        with duckdb.connect(file) as connection:
            own = "UPDATE _meta SET value = '99' WHERE key = 'format_version'"
            connection.execute(own if name == "tabwright.duckdb" else "UPDATE _format SET version = 99")
    before = file.read_bytes()
    write_jsonl("orders/test.jsonl", [{"text": slip(1), "record": order(1)}])
    Path("orders/schema.json").write_text(json.dumps(ORDER))
    with pytest.raises(tabwright.UsageError, match=f"{name} has format 99, and this Tabwright reads format"):
        if name.startswith("home"):
            tabwright.memory_list()
        elif name.startswith("evals"):
            tabwright.eval("orders", **server.settings)
        else:
            tabwright.extract("in.jsonl", schema=ORDER, program="program", **server.settings)
    assert file.read_bytes() == before

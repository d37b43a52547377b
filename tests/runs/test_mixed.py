"""Piles of several kinds of document, and files that hold several. The model is scripted."""

import io
import shutil
import zipfile
from email.message import EmailMessage
from functools import partial
from pathlib import Path

import pydantic
import pytest
from reportlab.pdfgen.canvas import Canvas
from support import ROOT, SCORES, TEXT, query, read_jsonl, reading, record, scripted, table, thing

import tabwright
from tabwright.core.profile import ModelProfile
from tabwright.grounding.borders import plain_borders
from tabwright.memory import bank
from tabwright.modules.routing import Route
from tabwright.readers.schema_file import schema_from

SHIPS = record(ships=table(ship=TEXT)) | {"title": "Fleet"}
PLAYERS = SCORES | {"title": "Player"}
TEXTS = ["Ada scored 1.", "The Aurora sailed.", "Dear Sir"]


def kind_of(question):
    return "Player" if "scored" in question.text else "Fleet" if "sailed" in question.text else "none"


def either(question):
    return reading(question) if "scored" in question.text else {"ships": [{"ship": "Aurora"}]}


@pytest.fixture
def extract(server):
    server.answer(kind=kind_of, record=either, border=lambda q: "continues" if "page: And" in q.prompt else "begins")
    return lambda *sources, **options: tabwright.extract(
        *sources, **{"rounds": 0, "memory": False} | server.settings | options
    )


def test_each_document_goes_to_its_schema_or_is_listed(extract):
    player = pydantic.create_model("Player", name=(str, ...), score=(int, ...))
    result = extract(texts=TEXTS, schema=[player, SHIPS])
    assert result.records() == [player(name="Ada", score=1), {"ships": [{"ship": "Aurora"}]}, None]
    lines = {line["schema"]: line for line in read_jsonl(*tabwright.export(format="jsonl", out="all.jsonl"))}
    assert (set(lines), tabwright.status()["unmatched"]) == ({"Player", "Fleet", None}, [lines[None]["id"]])
    assert (result.done, result.fill_rates["Player"]["score"]["run"]) == (3, 1)
    wider = SHIPS | {"properties": {"ships": table(ship=TEXT, port=TEXT)}}
    again = extract(texts=TEXTS, schema=[player, wider])
    assert (again.skipped, again.done) == (1, 2), "the player's schema is as it was"


def test_a_database_of_format_1_takes_a_second_schema_and_keeps_its_corrections(extract):
    shutil.unpack_archive(ROOT / "tests" / "formats" / "1-used.zip", ".")
    before = query("SELECT name, score FROM record ORDER BY score", "defaults.duckdb")
    Path("ship.txt").write_text(TEXTS[1])
    schemas = [SCORES | {"title": "record"}, SHIPS]
    extract("ship.txt", schema=schemas, db="defaults.duckdb")
    lines = read_jsonl(*tabwright.export("defaults.duckdb", format="jsonl", out="all.jsonl"))
    assert sorted(line["schema"] for line in lines) == ["Fleet", "record", "record"]
    assert (
        query("SELECT name, score FROM record ORDER BY score", "defaults.duckdb")
        == before
        == [("Ada", 1), ("Benjamin", 2)]
    )


def test_an_open_request_infers_a_schema_for_each_kind(extract, server):
    def noted(question):
        return [thing("note", who="Ada") if "scored" in question.text else thing("note", ship="Aurora")]

    answers = {"record": lambda q: {"who": "Ada"} if "scored" in q.text else {"ship": "Aurora"}, "things": noted}
    server.answer(kind=lambda question: kind_of(question).lower(), **answers)
    options = {"texts": TEXTS[:2], "ask": "all about them", "mixed": True}
    assert extract(**options).records() == [{"who": "Ada"}, {"ship": "Aurora"}]
    assert (extract(**options).model_calls, sorted(extract(**options).tables)) == (0, ["fleet", "player"])


def test_a_pdf_is_split_with_its_pages_kept_and_is_not_asked_about_again(extract):
    canvas = Canvas("batch.pdf")
    for text in ("Ada scored 1.", "And she left.", "", "The Aurora sailed.", "Bo scored 2."):
        canvas.drawString(50, 700, text)
        canvas.showPage()
    canvas.save()
    extract("batch.pdf", schema=[PLAYERS, SHIPS])
    assert query("SELECT id, kind, parent, first_page, last_page FROM _documents ORDER BY id") == [
        ("batch.pdf#1-3", "Player", "batch.pdf", 1, 3),
        ("batch.pdf#4-4", "Fleet", "batch.pdf", 4, 4),
        ("batch.pdf#5-5", "Player", "batch.pdf", 5, 5),
    ]
    assert query("SELECT page FROM _cells WHERE value = 'Bo'") == [(5,)]
    assert extract("batch.pdf", schema=[PLAYERS, SHIPS]).model_calls == 0


def test_attachments_and_members_are_documents_with_a_parent(extract):
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        for name, text in {"../up/bo.txt": "Bo scored 2.", "__MACOSX/._bo.txt": "x", "empty.txt": ""}.items():
            archive.writestr(name, text)
    mail = EmailMessage()
    mail.set_content("Ada scored 1.")
    mail.add_attachment(inner.getvalue(), "application", "zip", filename="more.zip")
    mail.add_attachment(inner.getvalue()[:40], "application", "zip", filename="cut.zip")
    Path("a.eml").write_bytes(mail.as_bytes())
    result = extract("a.eml", schema=SCORES, unpack=True)
    assert query("SELECT id, parent, status FROM _documents ORDER BY id") == [
        ("a.eml", None, "done"),
        ("a.eml#cut.zip", "a.eml", "failed"),
        ("a.eml#more.zip#../up/bo.txt", "a.eml#more.zip", "done"),
        ("a.eml#more.zip#empty.txt", "a.eml#more.zip", "failed"),
    ]
    assert sorted(result.to_pandas()["name"]) == ["Ada", "Bo"] and not Path("../up").exists()


@pytest.mark.parametrize(
    ("pages", "borders"),
    [
        (["Bill 7\nSeite 1\nvon 2", "Sum\nSeite 2\nvon 2", "Bill 8"], [False, True]),
        (["Bill 1", "Bill 2", "Bill 3\n1 / 2", "Sum\n2 / 2"], [None, True, False]),
        (["Deed", "Terms\n- 2 -", "and so on", "Of 1/2/2026", "Of 2/2/2026"], [False, False, None, None]),
    ],
)
def test_page_numbers_settle_a_border_and_other_numbers_do_not(pages, borders):
    assert plain_borders([page.split("\n") for page in pages]) == borders


def test_for_a_small_model_the_nearest_schema_is_taken_and_a_poor_match_is_asked_about(word_vectors, monkeypatch):
    monkeypatch.setattr("tabwright.modules.routing.embed", bank.embed)
    monkeypatch.setattr("tabwright.modules.routing.remembering", lambda model: partial(bank.embed, model))
    kinds = schema_from([PLAYERS, SHIPS]).kinds
    with scripted(ModelProfile(sorts=False), kind="none") as asked:
        assert [Route()(text, kinds, "words").kind for text in ("A ship of the fleet", "Dear Sir")] == ["Fleet", ""]
    assert [question.text for question in asked] == ["Dear Sir"]

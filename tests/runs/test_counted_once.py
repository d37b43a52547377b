"""No file counts twice, however it is split and however many copies it has. The model is scripted."""

import shutil
import zipfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from pages import pdf, text_at, write
from reruns import asked_table, correct, failing, files, quick_run  # noqa: F401
from support import Raw, query, read_jsonl, reading, write_jsonl

import tabwright


def counted():
    """Return the scores that an answer sees, by document."""
    return {row["_document"]: row["score"] for row in asked_table()[0]}


def stored_ids():
    return [name for (name,) in query("SELECT id FROM _documents ORDER BY id")]


def duplicates():
    return dict(query("SELECT id, duplicate_of FROM _documents WHERE duplicate_of IS NOT NULL"))


def batch(*scores, name="in/a.pdf"):
    write(name, pdf(*([text_at(50, 50, f"Ada scored {score}.")] for score in scores)))


@pytest.fixture(autouse=True)
def model(run, server):
    server.answer(record=reading, border="begins")


def test_a_pdfs_present_parts_replace_its_earlier_ones(run):
    batch(1, 2)
    run()
    correct("in/a.pdf", "score", "9")
    run(split_pdfs=True)
    assert stored_ids() == ["in/a.pdf#1-1", "in/a.pdf#2-2"]
    assert tabwright.status()["waiting_decisions"] == 1
    run()
    assert stored_ids() == ["in/a.pdf"]
    assert counted() == {"in/a.pdf": 9}


def test_a_pdf_that_gains_a_page_loses_its_old_parts(run, server):
    server.answer(record=reading, border=lambda question: "continues" if "scored 3" in question.prompt else "begins")
    batch(1, 2)
    run(split_pdfs=True)
    batch(1, 2, 3)
    run(split_pdfs=True)
    assert counted() == {"in/a.pdf#1-1": 1, "in/a.pdf#2-3": 2}


def test_earlier_parts_are_kept_but_not_counted_while_a_present_one_fails(run, server):
    batch(1, 2)
    run()
    server.answer(record=lambda q: Raw("nonsense") if "scored 2" in q.text else reading(q), border="begins")
    run(split_pdfs=True)
    assert counted() == {"in/a.pdf#1-1": 1}
    assert query("SELECT score FROM record WHERE _document = 'in/a.pdf'") == [(1,)]
    assert run().model_calls == 0
    assert counted() == {"in/a.pdf": 1}


def test_a_mail_without_unpack_replaces_its_attachment(run):
    mail = EmailMessage()
    mail.set_content("Ada scored 1.")
    mail.add_attachment("Ben scored 2.", filename="b.txt")
    write("in/a.eml", mail.as_bytes())
    run(unpack=True)
    run()
    assert stored_ids() == ["in/a.eml"]


def archive(name, **members):
    Path("in").mkdir(exist_ok=True)
    with zipfile.ZipFile(name, "w") as file:
        for member, text in members.items():
            file.writestr(member, text)


def test_the_members_of_an_archive_that_is_cut_short_stay_stored(run):
    archive("in/a.zip", **{"a.txt": "Ada scored 1", "b.txt": "Ben scored 2"})
    run(unpack=True)
    whole = Path("in/a.zip").read_bytes()
    Path("in/a.zip").write_bytes(whole[:60])
    failing(run, unpack=True)
    assert query("SELECT sum(score) FROM record") == [(3,)]
    Path("in/a.zip").write_bytes(whole)
    assert run(unpack=True).model_calls == 0
    assert sum(counted().values()) == 3


def test_a_row_that_moves_up_a_line_is_not_also_left_under_its_old_number(run):
    run(write_jsonl("in.jsonl", [{"text": "Ada scored 1"}, {"text": "Ben scored 2"}]))
    run(write_jsonl("in.jsonl", [{"text": "Ben scored 2"}]))
    assert counted() == {"in.jsonl#1": 2}


def test_another_font_alone_begins_no_document_and_redo_splits_anew(run, server):
    def in_font(font, text):
        return [lambda canvas: canvas.setFont(font, 11), lambda canvas: canvas.drawString(50, 700, text)]

    write("in/a.pdf", pdf(in_font("Helvetica", "Ada scored 1."), in_font("Courier", "Terms: Ada scored 1.")))
    server.answer(record=reading, border="continues")
    run(split_pdfs=True)
    assert stored_ids() == ["in/a.pdf"]
    server.answer(record=reading, border="begins")
    run(split_pdfs=True, redo="in/a.pdf")
    assert stored_ids() == ["in/a.pdf#1-1", "in/a.pdf#2-2"]


def test_a_copy_of_a_file_is_marked_and_counted_once(run):
    files(**{"a": "Ada scored 1", "a (1)": "Ada scored 1", "b": "Ben scored 2"})
    result = run()
    assert counted() == {"in/a.txt": 1, "in/b.txt": 2}
    assert duplicates() == {"in/a (1).txt": "in/a.txt"}
    assert result.duplicates == 1
    assert run().duplicates == 1
    lines = read_jsonl(*tabwright.export(format="jsonl", out="all.jsonl"))
    assert {line["id"]: line["duplicate_of"] for line in lines if "duplicate_of" in line} == duplicates()


def test_the_first_stored_copy_stays_the_original_when_it_is_redone(run):
    files(first="Ada scored 1")
    run()
    files(b="Ada scored 1")
    run()
    run(redo="in/first.txt")
    assert duplicates() == {"in/b.txt": "in/first.txt"}


@pytest.mark.parametrize("fate", ["pruned", "changed"])
def test_a_duplicate_takes_the_originals_place_with_its_decisions(run, fate):
    files(a="Ada scored 1", b="Ada scored 1", c="Ada scored 1")
    run()
    correct("in/a.txt", "score", "10")
    Path("in/a.txt").unlink() if fate == "pruned" else files(a="Cy scored 3")
    run(prune=True)
    assert counted() == {"in/b.txt": 10} | ({} if fate == "pruned" else {"in/a.txt": 3})
    assert duplicates() == {"in/c.txt": "in/b.txt"}


def test_the_last_decision_counts_on_whichever_copy_it_was_made(run):
    files(a="Ada scored 1", b="Ada scored 1")
    run()
    correct("in/a.txt", "score", "10")
    correct("in/b.txt", "score", "20")
    assert list(counted().values()) == [20]
    run()
    assert counted() == {"in/a.txt": 20}


def test_equal_rows_are_no_duplicates_but_those_of_a_copied_file_are(run):
    rows = [{"text": "Ada scored 1"}, {"text": "Ada scored 1"}, {"id": "x", "text": "Ada scored 1"}]
    write_jsonl("in/a.jsonl", rows)
    write_jsonl("in/b.jsonl", [row | {"day": 2} for row in rows[:2]])
    archive("in/c.zip", **{"rows.csv": "text\nAda scored 1\nAda scored 1\n"})
    run(unpack=True)
    run(None, texts=["Ada scored 1", "Ada scored 1"])
    assert sum(counted().values()) == 9
    shutil.copy("in/a.jsonl", "in/copy.jsonl")
    assert run(unpack=True).duplicates == 3
    assert sum(counted().values()) == 9


def test_a_split_copy_of_a_pdf_that_is_stored_whole_is_a_duplicate(run):
    batch(1, 2)
    run()
    batch(1, 2, name="other/a.pdf")
    run("other", split_pdfs=True)
    assert counted() == {"in/a.pdf": 1}

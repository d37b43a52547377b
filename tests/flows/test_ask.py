import itertools
import json
import shutil
from pathlib import Path

import pytest
from support import NUMBER, TEXT, ChatServer, Raw, cli, read_jsonl, record, table, write_jsonl
from tables import NURSERY, ORDERS, PLANTS
from typer.testing import CliRunner

import tabwright
from tabwright.cli.main import app
from tabwright.core.answer import Answer
from tabwright.flows import runtime
from tabwright.flows.asking import Outcome

pytestmark = pytest.mark.usefixtures("no_prefect")
PLAN = {"steps": ["Take the largest price."], "lacking": None}
HIGHEST = "SELECT max(Price) FROM plants"
INVOICES = {
    "Vendor Elm. Total 30.50. nails 10.50. glue 20.00.": ("Elm", "30.50", {"nails": "10.50", "glue": "20.00"}),
    "Vendor Oak. Total 7.25. Line nails 7.25.": ("Oak", "7.25", {"nails": "7.25"}),
}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path, word_vectors):
    monkeypatch.setenv("TABWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tabwright.flows.asking.remembering", lambda model: None)


def coding(server, code, kind="number", **more):
    server.answer(**{"type": kind, "plan": PLAN, "columns": ["Price"], "code": code} | more)


@pytest.fixture
def narrow():
    """The settings for a small model that declines to choose, so that the best reading stands."""
    chat = ChatServer()
    yield chat.settings | {"strategy": "narrow"}
    chat.shutdown()
    chat.server_close()


def test_one_question_goes_through_every_module_and_starts_no_server(server, monkeypatch):
    monkeypatch.setattr(runtime, "start_server", lambda: pytest.fail("a server was started"))
    coding(server, f"```sql\n{HIGHEST}\n```")
    answer = tabwright.ask("What does the dearest plant from moorside cost?", PLANTS, **server.settings)
    sources = [{"source": "plants.csv", "table": "plants", "columns": ["Price"]}]
    assert answer.to_dict() == {"answer": 9.9, "type": "number", "code": HIGHEST, "sources": sources}
    assert answer.to_pandas()["answer"].tolist() == [9.9]
    prompts = [request["messages"][-1]["content"] for request in server.requests]
    assert len(prompts) == 4
    assert "\"Supplier\" has 'Moorside'" in prompts[-1]
    assert ("'Mint'" in prompts[0], "'Mint'" in prompts[-1]) == (True, False)


def test_a_failure_goes_to_the_debugger_with_its_cause(server):
    fixes = iter(["answer = df['Name'].max()", "answer = df['Price'].max()"])
    coding(server, "answer = df['Cost'].max()", corrected_code=lambda question: next(fixes))
    assert tabwright.ask("Highest price?", PLANTS, engine="pandas", **server.settings).answer == 9.9
    failures = server.requests[-1]["messages"][-1]["content"]
    assert "KeyError: 'Cost'" in failures
    assert "must be a number, and is 'Yarrow'" in failures


def test_after_three_repairs_the_answer_is_null(server):
    coding(server, "SELECT 9.9", corrected_code="SELECT 9.9")
    answer = tabwright.ask("Highest price?", PLANTS, **server.settings)
    assert (answer.answer, len(server.requests)) == (None, 4 + 3)
    assert "reads no table" in answer.reason


def test_what_the_tables_lack_is_not_guessed(server, narrow):
    coding(server, HIGHEST, plan={"steps": [], "lacking": "no column holds a colour"})
    for settings in (server.settings, narrow):
        answer = tabwright.ask("What is the colour of the tallest plant?", PLANTS, **settings)
        assert (answer.answer, answer.code, "colour" in answer.reason) == (None, None, True)


def test_a_failed_query_is_not_replaced_by_one_that_drops_a_condition(narrow):
    answer = tabwright.ask("What is the average price of hardy plants taller than 200?", PLANTS, **narrow)
    assert (answer.answer, answer.reason) == (None, "no row fits the question, or its value is missing")


def test_tables_that_fit_equally_must_be_named(narrow):
    for month, amount in (("north", 1), ("south", 2)):
        Path(f"{month}.csv").write_text(f"item,price\na,{amount}\nb,10\n")
    assert "north and south" in tabwright.ask("What is the total price?", "*.csv", **narrow).reason
    assert tabwright.ask("What is the total price in the south?", "*.csv", **narrow).answer == 12


def test_votes_compare_results_and_not_code(server):
    programs = itertools.cycle(["SELECT min(Price) FROM plants", HIGHEST, "SELECT -min(-Price) FROM plants"])
    coding(server, lambda question: next(programs))
    answer = tabwright.ask("Highest price?", PLANTS, votes=3, **server.settings)
    assert (answer.answer, answer.notes) == (9.9, ["2 of 3 votes gave this answer"])
    assert sorted(request["temperature"] for request in server.requests[-3:]) == [0, 0.8, 0.8]


def test_a_small_model_can_only_write_a_query_that_binds(server):
    Path("t.csv").write_text("net price,gross price\n1,2\n3,6\n")
    server.answer(query="SELECT max(gross_price) FROM t")
    assert tabwright.ask("What is the highest price?", "t.csv", strategy="narrow", **server.settings).answer == 6
    shape = server.requests[0]["response_format"]["json_schema"]["schema"]["properties"]["query"]
    assert shape["enum"] == ["SELECT max(gross_price) FROM t", "SELECT max(net_price) FROM t"]


def test_the_model_is_asked_which_column_an_unknown_word_means(server):
    Path("t.csv").write_text("Ort,Umsatz\nKiel,2\nUlm,6\n")
    server.answer(column=lambda question: "Umsatz" if question.prompt.endswith("turnover") else "none")
    settings = server.settings | {"strategy": "narrow"}
    assert tabwright.ask("What is the average turnover?", "t.csv", **settings).answer == 4
    assert tabwright.ask("What is the average discount?", "t.csv", **settings).answer is None


def test_an_answer_over_extracted_tables_names_its_cells_and_the_missing_documents(server, narrow):
    def read(question):
        vendor, total, lines = INVOICES[question.text.strip()]
        return {"vendor": vendor, "total": total, "lines": [{"item": k, "amount": v} for k, v in lines.items()]}

    server.answer(record=read)
    write_jsonl("in.jsonl", [{"id": name, "text": text} for name, text in zip("abc", [*INVOICES, ""], strict=True)])
    schema = record(vendor=TEXT, total=NUMBER, lines=table(item=TEXT, amount=NUMBER)) | {"title": "invoice"}
    tabwright.extract("in.jsonl", schema=schema, rounds=0, **server.settings)
    stored = Path("tabwright.duckdb").read_bytes()

    def asked(question, **settings):
        answer = tabwright.ask(question, **narrow | settings)
        assert answer.notes[-1] == "1 of 3 documents failed and are missing"
        return answer.answer, {(cell["document"], cell["raw"]) for cell in answer.sources}

    of_elm = {("a", raw) for raw in ("Elm", "nails", "glue", "10.50", "20.00")}
    assert asked("What is the sum of the totals?") == (37.75, {("a", "30.50"), ("b", "7.25")})
    assert asked("What is the lowest total?") == (7.25, {("b", "7.25")})
    assert asked("Which vendor has the most lines?") == ("Elm", of_elm)
    for engine in ("sql", "pandas"):
        cells = {("b", "Oak"), ("b", "nails"), ("b", "7.25")}
        assert asked("What is the amount of nails from Oak?", engine=engine) == (7.25, cells)
    coding(server, "WITH big AS (FROM invoice i WHERE i.total > 10) SELECT vendor FROM big", "category")
    assert asked("Who is big?", strategy="whole", **server.settings) == ("Elm", {("a", "Elm"), ("a", "30.50")})
    assert Path("tabwright.duckdb").read_bytes() == stored


def test_many_questions_go_on_past_a_bad_one(server):
    shutil.copy(ORDERS, "orders.csv")
    lines = [
        {"id": "a", "question": "How many plants are hardy?"},
        {"id": 7, "question": "How many orders are there?", "table": "orders.csv"},
        {"id": "c", "question": "How many rows?", "table": "gone.csv"},
        {"id": "d"},
        {"id": "e", "question": "Why?"},
    ]
    flags = ["--out", "out/a.jsonl", "--json", "--strategy", "narrow", *server.flags]
    done = cli("ask", "--questions", write_jsonl("q.jsonl", lines), PLANTS, *flags)
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (3, 2)
    answers = read_jsonl("out/a.jsonl")
    assert [(line["id"], line["answer"]) for line in answers] == [("a", 8), (7, 10), *((name, None) for name in "cde")]
    assert "gone.csv" in answers[2]["reason"]
    assert "q.jsonl, line 4" in answers[3]["reason"]


def test_a_failing_server_fails_one_question(server):
    coding(server, lambda question: Raw("no", status=400) if "bad" in question.prompt else HIGHEST)
    assert [answer.answer for answer in tabwright.ask(["bad", "good"], PLANTS, **server.settings)] == [None, 9.9]


def test_the_command_prints_the_answer_inertly_with_its_code(server):
    Path("t.csv").write_text("name,price\n[red]\x1b[2Jtea,3\ncoffee,2\n" + "water,1\n" * 60)
    done = cli("ask", "Which name has the highest price?", "t.csv", "--strategy", "narrow", *server.flags)
    assert done.stdout.splitlines()[:3] == ["[red] [2Jtea", "", "SELECT name FROM t ORDER BY price DESC LIMIT 1"]


def test_eval_scores_by_type_and_compares_runs(server):
    coding(server, "SELECT avg(Price) FROM plants WHERE Family = 'Daisy'")
    plain = tabwright.eval(NURSERY, baseline=True, name="plain", **server.settings)
    assert (plain["accuracy"], plain["types"]["number"]["mean"], plain["model_calls"]) == (1 / 6, 0.5, 6)
    assert "Which supplier has the fewest plants?" in Path(plain["report"]).read_text()
    flags = ["--strategy", "narrow", "--compare", "plain", *server.flags]
    server.answer()
    shown = CliRunner().invoke(app, ["eval", str(NURSERY), *flags]).stdout
    assert "Accuracy 1.000" in shown
    assert "better on 5 and worse on 0 of 6" in shown
    assert tabwright.memory_list() == []


def test_optimize_keeps_better_prompts_and_only_memory_add_shares_what_was_solved(server):
    def code(question):
        known = [q for q in read_jsonl(NURSERY / "train.jsonl") if q["question"] in question.prompt]
        return f"SELECT {known[0]['answer']!r} || left(Name, 0) FROM plants" if question.demos and known else "SELECT 1"

    coding(server, code, "category", corrected_code="SELECT 1")
    report = tabwright.optimize(NURSERY, out="program", validation=2, optimizer="bootstrap", **server.settings)
    assert (report["before"], report["kept"], report["after"] > 0) == (0, "labels", True)
    assert tabwright.memory_list() == []
    tabwright.memory_add(NURSERY)
    remembered = {entry["text"] for entry in tabwright.memory_list(kind="question")}
    assert len(remembered) >= 4
    assert remembered <= {line["question"] for line in read_jsonl(NURSERY / "train.jsonl")}
    coding(server, HIGHEST)
    for settings in ({"program": "program", "memory": False}, {}):
        tabwright.ask("What is the highest price?", PLANTS, **settings, **server.settings)
        assert "FROM plants" in server.requests[-1]["messages"][2]["content"]


def test_a_remembered_question_keeps_its_reading(narrow):
    Path("set").mkdir()
    Path("set/t.csv").write_text("net price,gross price\n1,2\n3,6\n")
    line = {"question": "What is the highest price?", "table": "t.csv", "answer": 6}
    assert tabwright.memory_add(write_jsonl("set/train.jsonl", [line]).parent)["added"] == 1
    assert tabwright.ask(line["question"], "set/t.csv", **narrow).answer == 6


def asked_about(*arguments, out="a.jsonl"):
    questions = write_jsonl("q.jsonl", [{"id": "a", "question": "How many rows?", "table": "named.csv"}])
    return CliRunner().invoke(app, ["ask", "--questions", str(questions), "--out", out, *arguments])


@pytest.fixture
def stand_in(monkeypatch):
    """The answer is the number of votes. With more than one, the run then stops."""

    def answer_many(questions, sources, settings, reporter, folder, commit):
        commit(outcome := Outcome(questions[0], Answer(settings.votes)))
        if settings.votes > 1:
            raise tabwright.TabwrightError("stopped")
        return [outcome]

    monkeypatch.setattr("tabwright.flows.asking.answer_many", answer_many)
    for name in ("named.csv", "data/t.csv", "tabwright.duckdb", "thesis.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("name\nfern\n")


@pytest.mark.parametrize(
    ("out", "sources"),
    [
        ("q.jsonl", []),
        ("named.csv", []),
        ("tabwright.duckdb", []),
        ("data/t.csv", ["data"]),
        ("data/t.csv", ["data/*.csv"]),
    ],
)
def test_answers_never_replace_an_input(stand_in, out, sources):
    assert "which is an input" in str(asked_about(*sources, "--overwrite", out=out).exception)
    assert "answer" not in Path(out).read_text()


def test_answers_replace_earlier_answers_and_another_file_only_when_told_to(stand_in):
    assert [asked_about().exit_code for _ in range(2)] == [0, 0]
    assert [line["id"] for line in read_jsonl("a.jsonl")] == ["a"]
    assert "--overwrite" in str(asked_about(out="thesis.txt").exception)
    assert Path("thesis.txt").read_text() == "name\nfern\n"
    assert asked_about("--overwrite", out="thesis.txt").exit_code == 0
    assert read_jsonl("thesis.txt") == read_jsonl("a.jsonl")


def test_a_stopped_runs_answers_are_kept_but_replace_no_earlier_ones(stand_in):
    assert [asked_about("--votes", votes).exit_code for votes in "23"] == [1, 1]
    assert [line["answer"] for line in read_jsonl("a.jsonl")] == [2]


def test_the_encoding_that_is_named_is_used_though_the_file_was_read_before(server):
    Path("t.csv").write_bytes("town,price\nKöln,3\nUlm,2\n".encode("cp850"))
    flags = ["ask", "Which town has the highest price?", "t.csv", "--strategy", "narrow", "--json", *server.flags]
    shown = [CliRunner().invoke(app, [*flags, "--encoding", name]).stdout for name in ("cp1252", "cp850")]
    assert [json.loads(own)["answer"] for own in shown] == ["K”ln", "Köln"]

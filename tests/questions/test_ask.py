import gc
import itertools
import json
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas
import pyarrow
import pytest
from stored import invoice, store
from support import NUMBER, TEXT, ChatServer, Raw, cli, read_jsonl, record, table, thing, write_jsonl
from tables import NURSERY, ORDERS, PLANTS
from typer.testing import CliRunner

import tabwright
from tabwright.cli.main import app
from tabwright.core.answer import Answer
from tabwright.modules.answering import AnswerQuestion
from tabwright.modules.code import DEMOS
from tabwright.modules.program import prompts_of, read_program
from tabwright.questions.asking import AnsweredQuestion

pytestmark = pytest.mark.usefixtures("no_prefect")
HIGHEST = "SELECT max(Price) FROM plants"
INVOICES = {
    "Vendor Elm. Total 30.50. nails 10.50. glue 20.00.": ("Elm", "30.50", {"nails": "10.50", "glue": "20.00"}),
    "Vendor Oak. Total 7.25. Line nails 7.25.": ("Oak", "7.25", {"nails": "7.25"}),
}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path, word_vectors):
    monkeypatch.setenv("TABWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tabwright.questions.asking.remembering", lambda model: None)


def coding(server, code, kind="one number", lacking=None, **more):
    plan = {"lacking": lacking, "columns": ["price"], "type": kind, "steps": ["Take the largest price."]}
    server.answer(**{"plan": plan, "code": code, "corrected_code": code} | more)


def prompts(server):
    return [request["messages"][-1]["content"] for request in server.requests]


def ask(*arguments, typed=None):
    return CliRunner().invoke(app, ["ask", *map(str, arguments)], input=typed)


def test_one_question_is_planned_and_coded(server):
    coding(server, "```sql\nSELECT max(price) FROM plants WHERE supplier = 'moorside'\n```")
    answer = tabwright.ask("What does the dearest plant from moorside cost?", PLANTS, **server.settings)
    assert answer.to_dict() == {
        "answer": 9.9,
        "type": "number",
        "code": "SELECT MAX(Price) FROM plants WHERE Supplier = 'Moorside'",
        "sources": [{"source": "plants.csv", "table": "plants", "columns": ["Price", "Supplier"]}],
        "summary": "MAX(Price), where Supplier = 'Moorside', on 3 of 12 rows of plants",
    }
    assert answer.to_pandas()["answer"].tolist() == [9.9]
    plan, code = prompts(server)
    assert all(part in code for part in ("supplier = 'Moorside'", "Take the largest price.", "'Mint'"))
    assert "'Mint'" not in plan


def test_of_a_wide_table_a_model_sees_only_what_matters(server):
    names = [f"gauge {first}{second}" for first in "abcdefghijklmnopqrst" for second in "abcdefghijklmnopqrstuvwxy"]
    Path("t.csv").write_text(f"{','.join([*names, 'price', 'port'])}\n{'1,' * len(names)}7,Oban\n")
    coding(server, "SELECT price FROM t WHERE port = 'Oban'")
    assert tabwright.ask("What is the price in Oban?", "t.csv", strategy="narrow", **server.settings).answer == 7
    assert all(own.count("gauge") < 80 and "price" in own and "port = 'Oban'" in own for own in prompts(server))


def test_a_failure_goes_to_the_debugger_with_its_cause(server):
    fixes = iter(["answer = df['Price'] > 3", "answer = df['Price'].max()"])
    coding(server, "answer = df['Cost'].max()", corrected_code=lambda question: next(fixes))
    assert tabwright.ask("What is the highest price?", PLANTS, engine="pandas", **server.settings).answer == 9.9
    assert "KeyError: 'Cost'" in prompts(server)[-1]
    assert "has several values" in prompts(server)[-1]
    assert "SELECT" not in json.dumps(server.requests[-3]["messages"])


def test_after_three_repairs_the_answer_is_null(server):
    numbers = itertools.count()
    coding(server, lambda question: f"SELECT {next(numbers)}")
    answer = tabwright.ask("What is the highest price?", PLANTS, **server.settings)
    assert (answer.answer, len(server.requests)) == (None, 2 + 3)
    assert "reads no table" in answer.reason


def test_what_the_tables_lack_is_not_guessed(server):
    coding(server, HIGHEST, lacking="colour")
    answer = tabwright.ask("What is the colour of the tallest plant?", PLANTS, **server.settings)
    assert (answer.answer, answer.code, answer.reason) == (None, None, "the tables have nothing on 'colour'")
    coding(server, HIGHEST, lacking="prices")
    assert tabwright.ask("What is the highest price?", PLANTS, **server.settings).answer == 9.9


@pytest.mark.parametrize("repair", ["hardy = 'yes'", "hardy = 'yes' AND height_cm > 150"])
def test_an_empty_result_is_not_replaced_by_one_that_drops_a_condition(server, repair):
    sql = "SELECT avg(price) FROM plants WHERE {}"
    coding(server, sql.format("hardy = 'yes' AND height_cm > 200"), corrected_code=sql.format(repair))
    answer = tabwright.ask("What is the average price of hardy plants taller than 200?", PLANTS, **server.settings)
    assert (answer.answer, answer.reason) == (None, "no row fits the question, or its value is missing")


def test_tables_that_fit_equally_must_be_named(server):
    for month, amount in (("north", 1), ("south", 2)):
        Path(f"{month}.csv").write_text(f"item,price\na,{amount}\nb,10\n")
    coding(server, "SELECT sum(price) FROM south")
    assert "north has the same columns" in tabwright.ask("What is the total price?", "*.csv", **server.settings).reason
    assert tabwright.ask("What is the total price in the south?", "*.csv", **server.settings).answer == 12


def test_votes_compare_results_and_not_code(server):
    programs = itertools.cycle(["SELECT min(Price) FROM plants", HIGHEST, "SELECT -min(-Price) FROM plants"])
    coding(server, lambda question: next(programs))
    answer = tabwright.ask("What is the highest price?", PLANTS, votes=3, **server.settings)
    assert (answer.answer, answer.notes) == (9.9, ["2 of 3 votes gave this answer"])
    assert sorted(request["temperature"] for request in server.requests[-3:]) == [0, 0.8, 0.8]


def test_an_answer_over_extracted_tables_names_its_cells_and_the_missing_documents(server):
    def read(question):
        vendor, total, lines = INVOICES[question.text.strip()]
        return {"vendor": vendor, "total": total, "lines": [{"item": k, "amount": v} for k, v in lines.items()]}

    server.answer(record=read)
    write_jsonl("in.jsonl", [{"id": name, "text": text} for name, text in zip("abc", [*INVOICES, ""], strict=True)])
    schema = record(vendor=TEXT, total=NUMBER, lines=table(item=TEXT, amount=NUMBER)) | {"title": "invoice"}
    tabwright.extract("in.jsonl", schema=schema, rounds=0, **server.settings)
    stored = Path("tabwright.duckdb").read_bytes()

    def asked(code, kind="one number", **settings):
        coding(server, code, kind)
        answer = tabwright.ask("What would you like to know?", **server.settings | settings)
        assert answer.notes[-1] == "1 of 3 documents failed and are missing"
        return answer.answer, {(cell["document"], cell["raw"]) for cell in answer.sources}

    totals = {("a", "30.50"), ("b", "7.25")}
    assert asked("SELECT sum(total) FROM invoice") == (37.75, totals)
    assert asked("answer = tables['invoice']['total'].sum()", engine="pandas") == (37.75, totals)
    assert asked("SELECT min(total) FROM invoice") == (7.25, {("b", "7.25")})
    most = (
        "SELECT vendor FROM lines l JOIN invoice i ON l._parent_row = i._row GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"
    )
    assert asked(most, "one name") == ("Elm", {("a", raw) for raw in ("Elm", "nails", "glue", "10.50", "20.00")})
    cells = {("b", "Oak"), ("b", "nails"), ("b", "7.25")}
    assert asked("SELECT amount FROM lines WHERE item = 'nails' AND vendor = 'Oak'") == (7.25, cells)
    big = "WITH big AS (FROM invoice i WHERE i.total > 10) SELECT vendor FROM big"
    assert asked(big, "one name") == ("Elm", {("a", "Elm"), ("a", "30.50")})
    assert Path("tabwright.duckdb").read_bytes() == stored


def test_a_count_of_empty_cells_lists_their_rows(server):
    store(invoice("a", "Acme", "119.00"), invoice("b", "Birch", "150.00", withheld=True))
    coding(server, "SELECT count(*) FROM record WHERE total IS NULL")
    answer = tabwright.ask("How many have no total?", **server.settings)
    assert answer.answer == 1
    listed = [(cell["source"], cell["row"], cell["column"], cell["value"]) for cell in answer.sources]
    assert listed == [("b.txt", 0, "total", None)]
    coding(server, "SELECT count(*) FROM record WHERE total IS NOT NULL")
    assert [cell["value"] for cell in tabwright.ask("How many have a total?", **server.settings).sources] == ["119.00"]


def test_a_folder_of_documents_is_extracted_for_the_question_and_only_once(server):
    Path("docs").mkdir()
    for at, text in enumerate(INVOICES):
        Path(f"docs/{at}.txt").write_text(text)

    def total(question):
        return INVOICES[question.text.strip()][1]

    noted = {"things": lambda q: [thing("invoice", total=total(q))], "record": lambda q: {"total": total(q)}}
    coding(server, lambda q: f"SELECT sum(total) FROM {q.prompt.split('CREATE TABLE ')[1].split()[0]}", **noted)
    answer = tabwright.ask("What is the sum of the totals?", "docs", **server.settings)
    assert (answer.answer, {cell["raw"] for cell in answer.sources}) == (37.75, {"30.50", "7.25"})
    Path("docs/0.txt").unlink()
    server.requests.clear()
    assert tabwright.ask("What is the sum of the totals?", "docs", **server.settings).answer == 7.25
    assert (len(server.requests), list(Path().glob("*.duckdb"))) == (3, [])


def test_frames_are_asked_like_files_and_leave_no_copy(server, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    frame = pandas.DataFrame({"price": ["$1.50", "$2.00"], 7: [1, "x"]}, index=pandas.Index(["a", "b"], name="item"))
    coding(server, "SELECT price FROM data WHERE item = 'b'")
    for given in (frame, pyarrow.table({"item": ["b"], "price": [2]})):
        assert tabwright.ask("What is the price of it?", given, **server.settings).answer == 2
    coding(server, "SELECT sum(price * quantity) FROM orders")
    frames = {"plants": pandas.read_csv(PLANTS), "orders": pandas.read_csv(ORDERS)}
    assert tabwright.ask("What are the orders worth?", frames, **server.settings).answer == 599.9
    gc.collect()
    assert list(tmp_path.glob("tabwright-*")) == []
    with pytest.raises(tabwright.UsageError, match="not a int"):
        tabwright.ask("What is it?", 7, **server.settings)


def test_a_table_is_printed_written_and_drawn(server):
    Path("t.csv").write_text("day,region,sum\n2026-01-05,=A1,1\n2026-02-05,$x^$,2\n2026-03-05,=A1,4\n")
    coding(server, "SELECT day, region, SUM(sum) AS revenue FROM t GROUP BY 1, 2 ORDER BY 1", "table")
    question = ["What is the revenue by day and region?", "t.csv", *server.flags]
    for out, chart in (("a.csv", "a.png"), ("a.parquet", "a.svg"), ("a.xlsx", "a.pdf")):
        done = ask(*question, "--out", out, "--chart", chart)
        assert (done.stdout.split()[:3], Path(chart).stat().st_size > 1000) == (["day", "region", "revenue"], True)
    assert Path("a.csv").read_text().splitlines()[:2] == ["day,region,revenue", "2026-01-05,'=A1,1"]
    assert pandas.read_parquet("a.parquet").iloc[2].tolist() == [date(2026, 3, 5), "=A1", 4]
    assert pandas.read_excel("a.xlsx")["region"][0] == "=A1"
    shown = json.loads(ask(*question, "--json").stdout)
    assert (shown["type"], shown["answer"][0]) == ("table", {"day": "2026-01-05", "region": "=A1", "revenue": 1})
    for flags, cause in ((["a.csv"], "--overwrite"), (["t.csv", "--overwrite"], "an input"), (["a.txt"], ".xlsx")):
        assert cause in str(ask(*question, "--out", *flags).exception)


def test_numbers_by_group_keep_their_labels_and_one_number_makes_no_chart(server):
    coding(server, "SELECT hardy, count(*) FROM plants GROUP BY 1 ORDER BY 1", "table")
    answer = tabwright.ask("How many are there of each kind?", PLANTS, **server.settings)
    assert (answer.type, answer.labels, answer.answer) == ("list[number]", ["no", "yes"], [4, 8])
    coding(server, HIGHEST)
    done = ask("What is the highest price?", PLANTS, "--chart", "a.png", *server.flags)
    assert (done.exit_code, "No chart" in done.stderr, Path("a.png").exists()) == (0, True, False)


def test_a_conversation_follows_on_and_remembers_what_is_accepted(server):
    def code(question):
        return HIGHEST.replace("max", "min") if "Question: What is the lowest" in question.prompt else HIGHEST

    coding(server, code, restated="What is the lowest price?")
    done = ask(PLANTS, "--json", *server.flags, typed="What is the highest price?\n\nUnd der niedrigste?\n/accept\n")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(own["answer"], own.get("question")) for own in answers] == [
        (9.9, None),
        (2.4, "What is the lowest price?"),
    ]
    assert prompts(server)[2] == "Earlier question: What is the highest price?\nQuestion: Und der niedrigste?"
    server.requests.clear()
    assert (tabwright.ask("what is the lowest price", PLANTS, **server.settings).answer, server.requests) == (2.4, [])
    answer = tabwright.ask("What is the highest price?", PLANTS, **server.settings)
    assert "SELECT MIN(price) FROM plants" in prompts(server)[-1]
    assert tabwright.memory_add(answer)["added"] == 1
    assert "Give a question" in str(ask(typed="").exception)


def test_a_remembered_question_does_not_answer_one_with_another_sign(server):
    coding(server, "SELECT count(*) FROM plants WHERE price > 5")
    tabwright.memory_add(tabwright.ask("How many plants have a price > 5?", PLANTS, **server.settings))
    coding(server, "SELECT count(*) FROM plants WHERE price < 5")
    assert tabwright.ask("How many plants have a price < 5?", PLANTS, **server.settings).answer == 8


def test_accepted_code_answers_its_question_whatever_numbers_it_has(server):
    question = "How many plants cost more than half of 10?"
    coding(server, "SELECT count(*) FROM plants WHERE price > 10 / 2")
    answer = tabwright.ask(question, PLANTS, **server.settings)
    tabwright.memory_add(replace(answer, code="SELECT COUNT(*) FROM plants WHERE Price > 5"))
    assert tabwright.ask(question, PLANTS, **server.settings).code == "SELECT COUNT(*) FROM plants WHERE Price > 5"


def test_many_questions_go_on_past_a_bad_one(server):
    shutil.copy(ORDERS, "orders.csv")
    lines = [
        {"id": "a", "question": "How many plants are there?"},
        {"id": 7, "question": "How many orders are there?", "table": "orders.csv"},
        {"id": "c", "question": "How many rows?", "table": "gone.csv"},
        {"id": "d"},
    ]
    coding(
        server, lambda question: f"SELECT count(*) FROM {'orders' if 'TABLE orders' in question.prompt else 'plants'}"
    )
    done = cli(
        "ask", "--questions", write_jsonl("q.jsonl", lines), PLANTS, "--out", "out/a.jsonl", "--json", *server.flags
    )
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (3, 2)
    answers = read_jsonl("out/a.jsonl")
    assert [(line["id"], line["answer"]) for line in answers] == [("a", 12), (7, 10), ("c", None), ("d", None)]
    assert "gone.csv" in answers[2]["reason"]
    assert "q.jsonl, line 4" in answers[3]["reason"]


def test_a_failing_server_fails_one_question(server):
    coding(server, lambda question: Raw("no", status=400) if "is bad" in question.prompt else HIGHEST)
    questions = ["This one is bad", "This one is good"]
    assert [answer.answer for answer in tabwright.ask(questions, PLANTS, **server.settings)] == [None, 9.9]


def test_the_command_prints_the_answer_inertly_with_its_code(server):
    Path("t.csv").write_text("name,price\n[red]\x1b[2Jtea,3\ncoffee,2\n" + "water,1\n" * 60)
    coding(server, sql := "SELECT name FROM t ORDER BY price DESC LIMIT 1", "one name")
    done = cli("ask", "Which name has the highest price?", "t.csv", *server.flags)
    assert done.stdout.splitlines()[:3] == ["[red] [2Jtea", "", sql]


def test_eval_scores_by_type_compares_runs_and_leaves_stages_out(server):
    coding(server, "SELECT avg(Price) FROM plants WHERE Family = 'daisy'")
    plain = tabwright.eval(NURSERY, baseline=True, name="plain", **server.settings)
    assert (plain["accuracy"], plain["model_calls"]) == (0, 6)
    assert "Which supplier has the fewest plants?" in Path(plain["report"]).read_text()
    bare = tabwright.eval(NURSERY, without=["plan", "examples", "debug"], compare="plain", **server.settings)
    assert (bare["types"]["number"]["mean"], bare["model_calls"], bare["comparison"]["better"]) == (0.5, 6, 1)
    assert not any("Examples:" in prompt for prompt in prompts(server))
    assert tabwright.memory_list() == []


SOLUTIONS = {
    "are hardy": "SELECT count(*) FROM plants WHERE hardy = 'yes'",
    "cheapest": "SELECT name FROM plants ORDER BY price LIMIT 1",
    "taller": "SELECT max(height_cm) > 200 FROM plants",
    "2 highest": "SELECT price FROM plants ORDER BY price DESC LIMIT 2",
    "Carrot": "SELECT name FROM plants WHERE family = 'Carrot'",
    "most orders": "SELECT town FROM orders GROUP BY town ORDER BY count(*) DESC LIMIT 1",
}


def solution(question):
    return next(sql for words, sql in SOLUTIONS.items() if words in question.prompt.split("Question: ")[-1])


def test_optimize_reaches_plan_code_and_debug(server):
    def code(question):
        return solution(question) if question.demos > len(DEMOS) else "SELECT 1"

    teacher = ChatServer()
    coding(teacher, "SELECT 1", "table", corrected_code=solution)
    coding(server, code, "table", corrected_code="SELECT 1")
    taught = {"teacher": "openai/teacher", "teacher_base_url": teacher.url}
    report = tabwright.optimize(
        NURSERY, out="program", validation=2, optimizer="bootstrap", **taught, **server.settings
    )
    teacher.shutdown()
    teacher.server_close()
    assert (report["before"], report["kept"], report["after"]) == (0, "bootstrap", 1)
    saved, stock = read_program(Path("program")).predictors, prompts_of(AnswerQuestion())
    assert all(len(saved[name].demos) > len(stock[name].demos) for name in ("planner.plan", "code", "debug"))
    assert tabwright.ask("How many plants are hardy?", PLANTS, program="program", **server.settings).answer == 8
    assert tabwright.memory_list() == []


def test_memory_add_keeps_the_programs_that_give_the_label(server):
    coding(server, lambda question: solution(question).replace("LIMIT 1", "LIMIT 2"), "table")
    assert tabwright.memory_add(NURSERY, **server.settings)["added"] == 4
    assert not any(own["text"].startswith("Which") for own in tabwright.memory_list(kind="question"))


def test_a_released_program_for_questions_brings_its_instructions_and_examples(server, caplog):
    def prompt(output, inputs, **demo):
        return {
            "inputs": inputs,
            "output": output,
            "instructions": f"Old {output}.",
            "demos": [{"question": "Q?"} | demo],
        }

    chooses = {"write": prompt("query", ["columns", "question", "failed"], query="SELECT 7 FROM t")}
    codes = {
        "answer_type": prompt("type", ["tables", "question"], type="number"),
        "plan": prompt(
            "plan", ["tables", "answer_type"], answer_type="number", plan={"steps": ["Add."], "lacking": None}
        ),
        "code": prompt("code", ["language", "tables", "named_values", "answer_type", "plan"], code="SELECT 7 FROM t"),
    }
    coding(server, HIGHEST)
    for strategy, predictors, expected in (
        ("narrow", chooses, ["Old query."]),
        ("whole", codes, ["Old plan.", "Add."]),
    ):
        Path(strategy).mkdir()
        saved = {"format_version": 1, "strategy": strategy, "predictors": predictors}
        Path(strategy, "program.json").write_text(json.dumps(saved))
        server.requests.clear()
        assert tabwright.ask("What is the highest price?", PLANTS, program=strategy, **server.settings).answer == 9.9
        assert all(part in json.dumps(server.requests) for part in [*expected, "SELECT 7 FROM t"])


def asked_about(*arguments, out="a.jsonl"):
    questions = write_jsonl("q.jsonl", [{"id": "a", "question": "How many rows?", "table": "named.csv"}])
    return CliRunner().invoke(app, ["ask", "--questions", str(questions), "--out", out, *arguments])


@pytest.fixture
def stand_in(monkeypatch):
    """The answer is the number of votes. With more than one, the run then stops."""

    def answer_many(questions, sources, settings, reporter, executor, folder, commit):
        commit(outcome := AnsweredQuestion(questions[0], Answer(settings.votes or 1)))
        if settings.votes:
            raise tabwright.TabwrightError("stopped")
        return [outcome]

    monkeypatch.setattr("tabwright.questions.asking.answer_many", answer_many)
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
    flags = ["ask", "Which town has the highest price?", "t.csv", "--json", *server.flags]
    coding(server, "SELECT town FROM t ORDER BY price DESC LIMIT 1", "one name")
    shown = [CliRunner().invoke(app, [*flags, "--encoding", name]).stdout for name in ("cp1252", "cp850")]
    assert [json.loads(own)["answer"] for own in shown] == ["K”ln", "Köln"]

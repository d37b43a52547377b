"""The checks that refuse a wrong query, and let a right one through."""

import pytest
import sqlglot
from tables import ORDERS, PLANTS, catalog_of

from tabwright.core.answer import CodeError
from tabwright.query import examples
from tabwright.query.conditions import check_complete
from tabwright.query.running import Runner

FILES = {
    "t.csv": """name,price,price_cents,height_cm,weight,minutes,revenue_thousands,share,day,season,ages,change
a,4.5,450,120,70,45,3,0.2,2019-05-01,2012-13,18 to 30,-7
b,60.5,6050,180,400,130,9,0.95,2021-03-06,2013-14,31 to 50,2
""",
    "bills.csv": "bill_id,buyer,total,fee\n1,Ada,30,1\n2,Ben,30,2\n3,Ada,5,4\n",
    "items.csv": "bill_id,item,amount\n1,tea,10\n1,jam,20\n2,tea,10\n2,oil,20\n3,tea,5\n",
    "payments.csv": "bill_id,paid\n1,15\n1,15\n2,30\n",
}


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name, content in FILES.items():
        (folder / name).write_text(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return catalog_of(*(folder / name for name in FILES), PLANTS, ORDERS)


def attempted(catalog, code, question="", wanted="number", engine="sql"):
    return Runner(catalog, engine).attempt(code, wanted, question, ())


def refusal(catalog, sql, question, strict=False):
    try:
        check_complete(sqlglot.parse_one(sql, "duckdb"), question, (), strict, catalog)
    except CodeError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("asked", "condition", "left_out"),
    [
        ("above 50", "price > 5", "50"),
        ("above 50", "price > 500", "50"),
        ("above 50", "price > 37", "50"),
        ("above 50", "price > '5'", "50"),
        ("above 50", "price >= 51", "50"),
        ("above 50", "weight > 51", "50"),
        ("above 5.5", "price > 55", "5.5"),
        ("above 50 euros", "price > 5", "50"),
        ("above 50kg", "weight > 5", "50"),
        ("above fifty", "price > 5", "fifty"),
        ("above 1", "price > 5", "1"),
        ("über 50", "price > 5", "50"),
        ("50以上", "price > 5", "50"),
        ("between 5 and 50", "price BETWEEN 5 AND 15", "50"),
        ("taller than 1.5 m", "height_cm > 1500", "1.5"),
        ("longer than 2 hours", "minutes > 200", "2"),
        ("above 20%", "share > 0.02", "20"),
        ("below -5", "change < 5", "-5"),
        ("from 2021", "year(day) = 2019", "2021"),
        ("after 2020", "day > '2002-12-31'", "2020"),
    ],
)
def test_a_query_with_another_number_than_the_questions_is_refused(catalog, asked, condition, left_out):
    answer = attempted(catalog, f"SELECT count(*) FROM t WHERE {condition}", f"How many are {asked}?")
    assert answer.reason == f"the query leaves out the question's {left_out}"


@pytest.mark.parametrize(
    ("asked", "condition"),
    [
        ("above 50", "price > 50"),
        ("above 1,000", "weight > 1e3"),
        ("above 1,000", "weight > 1_000"),
        ("above 0.5", "share > .5"),
        ("above 100", "weight >= 101"),
        ("at least 100", "99 < weight"),
        ("above fifty", "price > 50"),
        ("above 0.2k", "weight > 200"),
        ("above 50", "price_cents > 5000"),
        ("above 5,000", "revenue_thousands > 5"),
        ("above 500 cents", "price > 5"),
        ("taller than 1.5 m", "height_cm > 150"),
        ("between 1.5 and 2 m", "height_cm BETWEEN 150 AND 200"),
        ("taller than 5 feet 6 inches", "height_cm > 167.6"),
        ("heavier than 800 pounds", "weight > 363"),
        ("heavier than 103000 grams", "weight > 103"),
        ("longer than 2 hours", "minutes > 120"),
        ("longer than 1 hour 30 minutes", "minutes > 90"),
        ("above 90 per cent", "share > 0.9"),
        ("above 9/10", "share > 0.9"),
        ("20% above the average", "price > (SELECT avg(price) * 1.2 FROM t)"),
        ("below -5", "change < -5"),
        ("before 2020", "day <= '2019-12-31'"),
        ("after 5 March 2021", "day >= '2021-03-06'"),
        ("from the year before 2020", "year(day) = 2020 - 1"),
        ("from the 20s", "year(day) BETWEEN 2020 AND 2029"),
        ("after 3 pm", "hour(day) >= 15"),
        ("of the season 2013-2014", "season = '2013-14'"),
        ("in the group of someone aged 25", "ages = '18 to 30'"),
        ("from the 2nd quarter", "month(day) BETWEEN 4 AND 6"),
        ("from the second half of the year", "month(day) > 6"),
        ("taller than 1.5 m?\nWie viele sind über 1,5 Meter", "height_cm > 150"),
    ],
)
def test_a_query_that_writes_the_questions_number_in_another_form_passes(catalog, asked, condition):
    assert refusal(catalog, f"SELECT count(*) FROM t WHERE {condition}", f"How many are {asked}?") is None


def test_the_numbers_of_pandas_code_are_checked_too(catalog):
    code, question = "answer = int((tables['plants']['Price'] > {}).sum())", "How many cost above 6?"
    assert "the question's 6" in (attempted(catalog, code.format(60), question, engine="pandas").reason or "")
    assert attempted(catalog, code.format(6), question, engine="pandas").answer == 3


@pytest.mark.parametrize("strict", [False, True])
def test_no_worked_example_is_refused_for_its_numbers(strict):
    known = [example for example, _ in examples._library()[0].values()]
    assert [example.question for example in known if refusal({}, example.code["sql"], example.question, strict)] == []


@pytest.mark.parametrize(
    ("code", "wanted", "engine"),
    [
        ("SELECT max(name) FROM plants", "number", "sql"),
        ("SELECT strftime(date, 'd') FROM orders WHERE order_no = 501", "number", "sql"),
        ("SELECT name FROM plants ORDER BY price DESC LIMIT 2", "list[number]", "sql"),
        ("answer = tables['plants']['Name'].max()", "number", "pandas"),
    ],
)
def test_words_are_no_answer_where_a_number_is_wanted(catalog, code, wanted, engine):
    assert "must be a number" in (attempted(catalog, code, wanted=wanted, engine=engine).reason or "")


def test_a_text_that_holds_a_number_may_answer_a_question_for_one(catalog):
    assert attempted(catalog, "SELECT max(date) FROM orders").answer == "2026-05-30"


JOINED = "FROM bills JOIN items ON items.bill_id = bills.bill_id"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        (f"SELECT sum(DISTINCT total) {JOINED}", "DISTINCT"),
        (f"SELECT avg(DISTINCT total) {JOINED}", "DISTINCT"),
        (f"SELECT sum(DISTINCT amount) {JOINED}", "DISTINCT"),
        ("SELECT sum(DISTINCT total) FROM bills WHERE item = 'tea'", "DISTINCT"),
        (f"SELECT sum(total) FROM (SELECT DISTINCT total {JOINED})", "DISTINCT"),
        (f"WITH j AS (SELECT * {JOINED}) SELECT sum(DISTINCT total) FROM j", "DISTINCT"),
        (f"SELECT sum(value) FROM (SELECT total AS value {JOINED})", "repeats"),
        (f"SELECT sum(CASE WHEN buyer = 'Ada' THEN total ELSE 0 END) {JOINED}", "repeats"),
        (f"SELECT sum(amount) {JOINED} JOIN payments ON payments.bill_id = bills.bill_id", "repeats"),
    ],
)
def test_a_total_over_a_join_that_drops_or_repeats_values_is_refused(catalog, sql, cause):
    assert cause in (attempted(catalog, sql).reason or "")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT sum(total) FROM bills WHERE bill_id IN (SELECT bill_id FROM items)", 65),
        (f"SELECT sum(amount) {JOINED}", 65),
        (f"SELECT sum(DISTINCT fee) {JOINED}", 7),
        (f"SELECT sum(total) FROM (SELECT DISTINCT bills.bill_id, total {JOINED})", 65),
        (f"SELECT sum(value) FROM (SELECT max(total) AS value {JOINED} GROUP BY bills.bill_id)", 65),
        (f"SELECT sum(CASE WHEN buyer = 'Ada' THEN 1 ELSE 0 END) {JOINED}", 3),
        (f"SELECT sum(CASE WHEN buyer = 'Ada' THEN amount END) {JOINED}", 35),
        (f"SELECT count(DISTINCT buyer) {JOINED}", 2),
        ("SELECT sum(DISTINCT total) FROM bills", 35),
    ],
)
def test_a_total_that_takes_each_row_once_is_run(catalog, sql, expected):
    assert attempted(catalog, sql).answer == expected

"""What happens to a query between the model and the answer."""

from contextlib import nullcontext
from pathlib import Path

import pytest
import sqlglot
from llguidance import LLMatcher, LLTokenizer
from support import ROOT
from tables import ORDERS, PLANTS, catalog_of

from tabwright.core.answer import CodeError
from tabwright.llm.embedded.grammar import grammar_for
from tabwright.query import examples
from tabwright.query.conditions import check_complete, is_suspect
from tabwright.query.grammar import sql_grammar
from tabwright.query.running import Runner
from tabwright.query.search import mentions_in
from tabwright.query.summary import summary_of

ALMANAC = ROOT / "benchmarks" / "datasets" / "almanac"


def answered(sql, wanted="number", question="", files=(PLANTS, ORDERS), **settings):
    """The answer, or why there is none."""
    runner = Runner(catalog_of(*files, **settings))
    answer = runner.attempt(sql, wanted, question, mentions_in(question, runner.catalog))
    if answer.reason is None:
        assert runner.plainly(answer.code).answer is not None or answer.answer == []
    return answer.reason or runner.doubt(answer, question) or answer.answer


def written(content, name="t.csv"):
    Path(name).write_text(content)
    return [name]


def test_any_name_can_be_written_without_quotation_marks():
    files = written("select,2024 total,a.b,Name,name,Growth %,名前,left\n1,2,3,4,5,6,7,8\n")
    runner = Runner(catalog_of(*files))
    plain = [runner.names(column.name) for column in runner.catalog["t"].columns[:8]]
    answer = runner.attempt(f"SELECT {', '.join(plain)} FROM t", "table", "", ())
    assert list(answer.answer[0].values()) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert answer.columns[:3] == ["select", "2024 total", "a.b"]


@pytest.mark.parametrize(
    ("sql", "wanted", "expected"),
    [
        ("SELECT family FROM plants GROUP BY 1 ORDER BY count(*) LIMIT 2", "list[category]", ["Plantain", "Carrot"]),
        (
            "SELECT town FROM orders GROUP BY town ORDER BY max(quantity) >= 25 DESC LIMIT 1",
            "category",
            {"York", "Hull"},
        ),
        ("SELECT hardy FROM plants WHERE family = 'Carrot' ORDER BY family LIMIT 1", "category", "yes"),
        ("SELECT name FROM plants WHERE family = 'Carrot' LIMIT 1", "category", {"Sea Holly", "Fennel"}),
        ("SELECT name FROM plants ORDER BY height_cm DESC LIMIT 1 OFFSET 1", "category", "Fennel"),
        (
            "SELECT name FROM plants WHERE price < 3 ORDER BY height_cm LIMIT 3",
            "list[category]",
            ["Basil", "Sunflower"],
        ),
        ("SELECT DISTINCT family FROM plants ORDER BY price DESC LIMIT 2", "list[category]", ["Daisy", "Carrot"]),
        ("SELECT family, count(*) AS n FROM plants GROUP BY 1 ORDER BY n DESC LIMIT 1", "category", "Mint"),
        ("SELECT family, count(*) AS n FROM plants GROUP BY 1 ORDER BY 2 DESC LIMIT 1", "number", 5),
    ],
)
def test_a_ranking_gives_all_ties_and_no_missing_value(sql, wanted, expected):
    found = answered(sql, wanted)
    assert (set(found) if isinstance(expected, set) else found) == expected


@pytest.mark.parametrize(
    ("sql", "wanted", "expected"),
    [
        ("SELECT who FROM t ORDER BY worked DESC LIMIT 1", "category", "Bea"),
        ("SELECT worked FROM t ORDER BY 1 LIMIT 2", "list[category]", ["8:00", "9:30"]),
        ("SELECT max(worked) FROM t", "category", "41:15"),
        ("SELECT who FROM t WHERE worked = (SELECT min(worked) FROM t)", "category", "Ada"),
        ("SELECT arg_max(who, worked) FROM t", "category", "Bea"),
        ("SELECT team FROM t GROUP BY team ORDER BY max(worked) DESC LIMIT 1", "category", "red"),
        ("SELECT count(*) FROM t WHERE worked > '9:00'", "number", 2),
    ],
)
def test_durations_are_ranked_by_their_length(sql, wanted, expected):
    files = written("who,team,worked\nAda,red,8:00\nBea,red,41:15\nCy,blue,9:30\n")
    assert answered(sql, wanted, "over 9:00" * ("9:00" in sql), files=files) == expected


def test_a_tie_within_a_query_is_not_cut():
    files = written("ship,port,tons\nAda,Hull,5\nBea,Oban,5\nCleo,Hull,1\n")
    sql = "SELECT count(*) FROM t WHERE port = (SELECT port FROM t ORDER BY tons {} LIMIT 1)"
    assert "several rows tie" in answered(sql.format("DESC"), files=files)
    assert answered(sql.format("ASC"), files=files) == 2
    assert answered("SELECT mode(port) FROM t", "category", files=files) == "Hull"
    assert set(answered("SELECT mode(ship) FROM t WHERE tons = 5", "category", files=files)) == {"Ada", "Bea"}
    assert set(answered("SELECT arg_max(ship, tons) FROM t", "category", files=files)) == {"Ada", "Bea"}
    assert answered(
        "SELECT port, arg_max(ship, tons) AS ship FROM t GROUP BY port ORDER BY 1", "table", files=files
    ) == [
        {"port": "Hull", "ship": "Ada"},
        {"port": "Oban", "ship": "Bea"},
    ]
    for pick in ("arg_min(ship, tons)", "mode(ship)"):
        assert "several rows tie" in answered(f"SELECT tons, {pick} FROM t GROUP BY tons", "table", files=files)
    assert "several values" in answered(
        "SELECT port = 'Hull' FROM t ORDER BY tons DESC LIMIT 1", "boolean", files=files
    )


@pytest.mark.parametrize(
    ("condition", "question", "expected"),
    [
        ("supplier = 'MOORSIDE'", "", 3),
        ("supplier LIKE 'moorside'", "", 3),
        ("supplier IN ('Fenwick', 'moorside')", "", 8),
        ("supplier = 'Atlantis'", "How many come from Atlantis?", 0),
        ("supplier = 'shade'", "How many grow in shade?", "its nearest values are"),
        ("supplier = 'Atlantis'", "How many are there?", "its nearest values are"),
        ("supplier = 'Moorsde'", "How many come from Moorsde?", "its nearest values are 'Moorside'"),
        ("name = 'Mint'", "How many are Mint?", "that is a value of Family"),
        ("supplier LIKE '%Mint%'", "How many are Mint?", "that is a value of Family"),
        ("supplier LIKE '%Mint%'", "How many have a supplier with Mint in it?", 0),
        ("price > 5", "How many from Moorside cost over 5?", "leaves out the condition that Supplier is 'Moorside'"),
        ("supplier = 'Moorside'", "How many from Moorside cost over 5?", "leaves out the question's 5"),
        ("height_cm > 150", "How many are taller than 1.5 m?", 2),
    ],
)
def test_conditions_are_held_to_the_tables_and_the_question(condition, question, expected):
    found = answered(f"SELECT count(*) FROM plants WHERE {condition}", question=question)
    assert expected in found if isinstance(expected, str) else found == expected


def test_a_function_that_duckdb_lacks_is_refused_and_not_approximated():
    assert "not supported" in answered("SELECT TO_CHAR(date, 'YYYY') FROM orders", "list[category]")


def test_values_that_differ_by_a_sign_are_not_taken_for_each_other():
    files = written("skill\nC\nC++\nC#\nc++\n")
    assert answered("SELECT count(*) FROM t WHERE skill = 'C++'", files=files) == 2


def test_a_rare_value_is_found_in_the_table_itself():
    files = written("town,n\n" + "".join(f"Town {n},1\nTown {n},1\n" for n in range(400)) + "São Tomé,7\n")
    [mention] = mentions_in("What about sao tome?", catalog_of(*files))
    assert (mention.value, answered("SELECT n FROM t WHERE town = 'sao tome'", files=files)) == ("São Tomé", 7)


def test_joins_are_completed_and_a_sum_that_a_join_repeats_is_refused():
    assert answered("SELECT sum(quantity) FROM orders WHERE name = 'Lavender'") == 40
    joined = "FROM orders o JOIN plants p ON o.plant_id = p.plant_id"
    assert answered(f"SELECT sum(p.quantity) {joined} WHERE plant_id = 3") == 40
    assert (
        answered("SELECT name FROM plants GROUP BY name ORDER BY sum(quantity) DESC LIMIT 1", "category") == "Lavender"
    )
    assert "not found" in answered("SELECT count(*) FROM plants WHERE town = 'Leeds'")
    assert answered(f"SELECT name {joined} WHERE quantity IN (8, 12)", "list[category]") == ["Lavender"]
    assert "about orders" in answered("SELECT count(*) FROM plants", question="How many orders are there?")
    assert "repeats each value" in answered(f"SELECT sum(price) {joined}")
    assert answered(f"SELECT sum(price * quantity) {joined}") == 599.9


@pytest.mark.parametrize(
    ("sql", "question", "locale", "expected"),
    [
        ("SELECT sum(n) FROM t WHERE month(day) = 3", "", None, "day first or the month first; set --locale"),
        ("SELECT sum(n) FROM t WHERE month(day) = 3", "", "en_US", 1),
        ("SELECT sum(n) FROM t WHERE year(day) = 2026", "", None, 15),
        ("SELECT sum(size) FROM t", "Wie groß sind alle diese Dinge zusammen?", None, "decimal comma; set --locale"),
        ("SELECT sum(size) FROM t", "How large are all of these things together?", None, 1254),
        ("SELECT sum(cost) FROM t", "", None, "such as 'about 90'; mend them"),
        ("SELECT max(cost) FROM t", "", None, "such as 'about 90'; mend them"),
        ("SELECT min(cost) FROM t", "", None, 1),
        ("SELECT sum(cost) FROM t WHERE n < 5", "", None, 10),
        ("SELECT avg(fee) FROM t", "", None, "such as 'ask'; mend them"),
        ("SELECT max(fee) FROM t", "", None, 4),
        ("SELECT sum(tip) FROM t", "", None, 6),
    ],
)
def test_an_answer_that_another_reading_would_change_is_withheld(sql, question, locale, expected):
    rows = '03/04/2026,1,"1,234",1,1,1\n01/02/2026,2,5,2,2,2\n01/02/2026,3,5,3,3,3\n01/02/2026,4,5,4,4,n/a\n'
    files = written(f"day,n,size,cost,fee,tip\n{rows}01/02/2026,5,5,about 90,ask,\n")
    found = answered(sql, question=question, files=files, locale=locale)
    assert expected in found if isinstance(expected, str) else found == expected


@pytest.mark.parametrize(
    ("table", "sql", "expected"),
    [
        ("season", "SELECT max(attendance) FROM season", 22954),
        ("season", "SELECT max(result_number - result_second) FROM season", 39),
        ("regatta", "SELECT points FROM regatta ORDER BY pos_number DESC LIMIT 1", 8),
        ("regatta", "SELECT no FROM regatta ORDER BY row_no DESC LIMIT 1", 11),
        ("medals", "SELECT sum(gold) FROM medals", 26),
        ("towers", "SELECT max(height) FROM towers", 212),
        ("league", "SELECT max(position_number) FROM league", 16),
        ("stages", "SELECT min(time_number) FROM stages", 472),
    ],
)
def test_numbers_within_texts_and_the_order_of_rows_can_be_asked(table, sql, expected):
    assert answered(sql, "number", "What would be the answer to this question?", [ALMANAC / f"{table}.csv"]) == expected


def test_a_view_guesses_no_number_that_is_written_in_another_way():
    files = written(
        "item,place\na,1st\nb,about 90th\nc,5-7th\n"
        + "".join(f"d,{n}th\n" for n in range(4, 14))
        + "e,2nd\nf,3rd\ng,21st\n"
    )
    assert "mend them" in answered("SELECT sum(place_number) FROM t", files=files)
    assert answered("SELECT min(place_number) FROM t", files=files) == 1


def test_a_value_that_differs_far_down_is_not_overlooked():
    files = written("port,n\n" + "Hull,1\n" * 1500 + "Oban,1\n")
    assert "several values" in answered("SELECT port FROM t", "category", files=files)


def test_mixed_units_and_codes_get_no_view_and_a_star_shows_none():
    runner = Runner(catalog_of(*written("weight,price,code,rank\n12 kg,$5,A-17,1st\n500 g,€4,B-2,2nd\n")))
    assert [own.name for own in runner.catalog["t"].columns if own.derived] == ["rank number"]
    assert runner.result("SELECT * FROM t").header == ["weight", "price", "code", "rank"]


def test_the_summary_says_what_was_computed_on_how_many_rows():
    sql = "SELECT Family, AVG(Price) FROM plants WHERE Hardy = 'yes' GROUP BY Family"
    said = "Family, AVG(Price), where Hardy = 'yes', for each Family, on 8 of 12 rows of plants"
    assert summary_of(sql, Runner(catalog_of(PLANTS))) == said


def is_allowed(sql, catalog, wanted):
    tokenizer, grammar = LLTokenizer("byte"), sql_grammar(catalog, Runner(catalog).names, wanted)
    matcher = LLMatcher(tokenizer, grammar_for({"type": "string", "x-grammar": grammar}), log_level=0)
    return matcher.consume_tokens(list(f'"{sql}"'.encode())) and matcher.is_accepting()


def test_the_grammar_admits_only_columns_that_exist():
    catalog = catalog_of(PLANTS)
    assert is_allowed("SELECT MAX(height_cm) FROM plants", catalog, "number")
    assert not is_allowed("SELECT MAX(width) FROM plants", catalog, "number")
    assert not is_allowed("SELECT COUNT(*) FROM plants", catalog, "boolean")


def test_every_worked_example_is_within_the_grammar():
    known = [example for example, _ in examples._library()[0].values()]
    queries = [sqlglot.parse_one(example.code["sql"], "duckdb") for example in known]
    columns, tables = (
        {own.name for q in queries for own in q.find_all(kind)} for kind in (sqlglot.exp.Column, sqlglot.exp.Table)
    )
    columns = sorted(columns - {"row_no"})
    content = f"{','.join(columns)}\n{','.join('1' * len(columns))}\n"
    catalog = catalog_of(*(written(content, f"{name}.csv")[0] for name in tables))
    assert [own.question for own in known if not is_allowed(own.code["sql"], catalog, own.type)] == []


def test_examples_are_recalled_by_shape_and_not_by_subject():
    [found] = examples.similar_examples("Which town has the most trees?", "category", "sql", {"town", "tree"}, 1)
    assert found.question == "Which courier has the most parcels?"


@pytest.mark.parametrize(
    ("asked", "written", "is_left_out"),
    [
        ("50", "5", True),
        ("5", "500", True),
        ("50%", "0.5", False),
        ("1.5 million", "1500000", False),
        ("1,200", "1200", False),
    ],
)
def test_a_number_of_another_size_is_not_the_questions(asked, written, is_left_out):
    query = sqlglot.parse_one(f"SELECT count(*) FROM plants WHERE height_cm > {written}")
    question = f"How many are over {asked}?"
    assert is_suspect(query, question) is is_left_out
    with pytest.raises(CodeError, match=f"the question's {asked}") if is_left_out else nullcontext():
        check_complete(query, question, (), strict=True)

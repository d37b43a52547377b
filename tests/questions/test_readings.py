"""The queries that code finds for a question. No model takes part."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tables import ORDERS, PLANTS

from tabwright.core.answer import CodeError, typed
from tabwright.core.conventions import Conventions
from tabwright.core.settings import load_settings
from tabwright.datasets.accuracy import is_right
from tabwright.flows.asking import strict_catalog
from tabwright.questions.as_pandas import as_pandas
from tabwright.questions.as_sql import as_sql
from tabwright.questions.readings import readings_of
from tabwright.sandbox.process import plain, rows_of

ANSWERS = {
    "How many plants are there?": 12,
    "How many plants are not hardy?": 4,
    "How many different suppliers are there?": 3,
    "How many plants cost between 3 and 5?": 5,
    "How many plants have a missing height?": 1,
    "How many plants are taller than the average?": 4,
    "How many families have more than 3 plants?": 2,
    "How many names start with 'S'?": 3,
    "How many plants are from Moorside or Old Kiln Herbs?": 7,
    "What percentage of plants are in the Daisy family?": 33.333333333333,
    "What is the median height?": 90,
    "What is the range of prices?": 7.5,
    "What is the second highest price?": 8.5,
    "What is the total price of the two tallest plants?": 6,
    "How tall is the most expensive plant?": 120,
    "How much does basil cost?": 2.8,
    "Which family has the highest average height?": "Plantain",
    "Who is the supplier of Thyme?": "Old Kiln Herbs",
    "Which plant has the longest name?": "Sea Holly",
    "Which plants cost less than 2.9?": ["Basil", "Sunflower"],
    "What are the two most common families?": ["Mint", "Daisy"],
    "What is the number of plants per supplier?": [5, 3, 4],
    "Is the tallest plant hardy?": False,
    "Is Mint the most common family?": True,
    "Are most plants hardy?": True,
    "Is Fennel taller than Dahlia?": True,
    "Is there a plant named 'Ivy'?": False,
    "No plant costs more than 10.": True,
    "Are all names unique?": True,
    "How many orders were placed in April?": 4,
    "How many orders came after 2026-05-01?": 3,
    "When was the first order?": "2026-03-02",
    "In which month were the most orders placed?": "April",
    "What is the total quantity of orders for the Mint family?": 80,
    "Which supplier has the most orders?": "Fenwick Growers",
    "How many plants were ordered from Leeds?": 4,
    "What is the average price of plants ordered in Leeds?": 6.3375,
}


@pytest.fixture(scope="module")
def nursery(tmp_path_factory):
    catalog = strict_catalog([PLANTS, ORDERS], load_settings(cache=tmp_path_factory.mktemp("cache")))
    connection = duckdb.connect()
    for table in catalog.values():
        connection.execute(f"CREATE TABLE {table.name} AS {table.select}")
    return catalog, connection, {name: connection.execute(f"FROM {name}").df() for name in catalog}


def results(reading, nursery):
    catalog, connection, frames = nursery
    names = {"pd": pd, "np": np, "tables": frames}
    exec(as_pandas(reading.program, catalog), names)
    for rows in (connection.execute(as_sql(reading.program, catalog)).fetchall(), rows_of(names["answer"], 100)):
        try:
            yield typed(plain(rows), reading.type).value
        except CodeError:
            yield None


@pytest.mark.parametrize("question", ANSWERS)
def test_the_best_reading_answers_in_both_languages(question, nursery):
    best = readings_of(question, nursery[0], Conventions())[0]
    assert (list(results(best, nursery)), best.ignored) == ([ANSWERS[question]] * 2, ())


@pytest.mark.parametrize(
    "question",
    [
        "What is the average weight?",
        "What is the colour of the tallest plant?",
        "How many plants are poisonous?",
        "What is the total quantity in Paris?",
        "Why is Dahlia so expensive?",
        "What is the capital of France?",
        "?",
    ],
)
def test_a_question_about_something_else_has_no_sound_reading(question, nursery):
    assert all(reading.ignored for reading in readings_of(question, nursery[0], Conventions())[:1])


WORDS = sorted({word for question in ANSWERS for word in question.split()} | {"'", '"', "';--", "1e99", "é"})


@settings(max_examples=60)
@given(st.sampled_from(list(ANSWERS)), st.lists(st.tuples(st.integers(0, 12), st.sampled_from(WORDS)), max_size=4))
@example(question="How many plants are there?", insertions=[(0, "1e99")])
def test_every_reading_binds_and_both_languages_agree(nursery, question, insertions):
    words = question.split()
    for at, word in insertions:
        words.insert(at, word)
    for reading in readings_of(" ".join(words), nursery[0], Conventions())[:4]:
        in_sql, in_pandas = results(reading, nursery)
        if isinstance(in_sql, list):
            in_sql, in_pandas = sorted(map(str, in_sql)), sorted(map(str, in_pandas))
        assert in_sql == (pytest.approx(in_pandas) if isinstance(in_sql, float) else in_pandas), reading


@pytest.mark.parametrize(
    ("answer", "label", "kind", "right"),
    [
        (True, "yes", "boolean", True),
        (None, "False", "boolean", False),
        (32.305, "32.31", "number", False),
        (32.319, "$32.31", "number", True),
        ("1979-04-10", "1979-04-10 00:00:00", "category", True),
        ("oslo", "Oslo", "category", False),
        ([], "nan", "list[category]", True),
        (["b", "a"], "[a, b]", "list[category]", True),
        ([1, 2, 2], "[2.0, 1.0, 1.0]", "list[number]", True),
        ([1, 2], "[2, 1, 1]", "list[number]", False),
    ],
)
def test_answers_are_compared_by_databenchs_rule(answer, label, kind, right):
    assert is_right(answer, label, kind) is right

"""For a small model: code finds the queries that a question could mean, and the model can write only one of them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import dspy

from tabwright.core.answer import Answer
from tabwright.core.catalog import Catalog
from tabwright.core.threads import in_parallel
from tabwright.modules.attempts import DEBUG_ROUNDS, SAMPLING, QueryContext, elected
from tabwright.modules.predictors import predictor
from tabwright.modules.relevance import RelevantColumns
from tabwright.modules.shapes import choice
from tabwright.questions.as_pandas import as_pandas
from tabwright.questions.as_sql import as_sql
from tabwright.questions.query import queries_in
from tabwright.questions.readings import Reading, readings_of
from tabwright.questions.terms import plain_name
from tabwright.questions.wording import Wording

CLOSE = 0.03
"""The model settles only ties: given readings that score lower, a small one overrules more right ones than wrong."""
FALLBACK = 1.0
"""How far below the best a reading may score to be tried after a failure."""
NEARLY = 0.4
"""How far a sound reading may score below one that passes over a word, and still be taken."""
MOST_OPTIONS = 4
_EXAMPLES = [
    (
        "Which courier delivered the most parcels?",
        "SELECT courier FROM t GROUP BY courier ORDER BY count(*) DESC LIMIT 1",
    ),
    ("What are the two lowest rents?", "SELECT rent FROM t ORDER BY rent ASC LIMIT 2"),
    ("What is the colour of the heaviest parcel?", "SELECT colour FROM t ORDER BY weight DESC LIMIT 1"),
    ("How many flats have a balcony?", "SELECT count(*) FROM t WHERE balcony = true"),
    ("Which depot used the most fuel?", "SELECT depot FROM t GROUP BY depot ORDER BY sum(fuel) DESC LIMIT 1"),
    ("Is any flat larger than 90 square metres?", "SELECT (SELECT count(*) FROM t WHERE area > 90) > 0"),
]


class WriteQuery(dspy.Signature):
    """Write the SQL query that answers the question."""

    columns: str = dspy.InputField()
    question: str = dspy.InputField()
    failed: str = dspy.InputField()
    query: str = dspy.OutputField()


class ChooseAnswer(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.columns = RelevantColumns()
        self.write = predictor(WriteQuery, [dspy.Example(question=q, query=sql) for q, sql in _EXAMPLES])

    def forward(self, question: str, context: QueryContext) -> dspy.Prediction:
        readings = _readings(question, context.catalog, context)
        # One stray noun is most often just what the rows are called.
        is_in_doubt = not readings or readings[0].ignored or len(readings[0].unused) > 1
        if is_in_doubt and (phrases := _open_phrases(question, readings, context)):
            with context.model():
                readings = _readings(question, self.columns(phrases, context.catalog).catalog, context)
        if reason := _refusal(readings, context.catalog):
            return dspy.Prediction(answer=Answer(None, reason=reason), sql=None)
        best = readings[0]
        known = [solved.code.get("sql") for solved in context.solved if solved.question.lower() == question.lower()]
        # One that explains fewer words would answer an easier question.
        pool = [
            r
            for r in readings
            if not r.ignored and r.score > best.score - FALLBACK and set(r.unused) <= set(best.unused)
        ]
        pool = [reading for reading in readings if as_sql(reading.program, context.catalog) in known][:1] or pool
        written = as_sql if context.engine == "sql" else as_pandas
        attempt = cache(lambda reading: context.attempt(written(reading.program, context.catalog), reading.type))
        tried: dict[str | None, Reading] = {}

        def vote(number: int) -> Answer:
            left, failed = list(pool), list[Answer]()
            while left and len(failed) <= DEBUG_ROUNDS:
                reading = self._chosen(question, left, failed, context, SAMPLING * bool(number))
                answer = attempt(reading)
                tried[answer.code] = reading
                if answer.reason is None:
                    return replace(
                        answer,
                        notes=[f"No column or value was found for: {', '.join(reading.unused)}"] * bool(reading.unused),
                    )
                left.remove(reading)
                failed.append(answer)
            return failed[0]

        answer = elected(in_parallel(vote, range(context.votes)))
        return dspy.Prediction(answer=answer, sql=as_sql(tried[answer.code].program, context.catalog))

    def _chosen(
        self, question: str, readings: list[Reading], failed: list[Answer], context: QueryContext, temperature: float
    ) -> Reading:
        close = [reading for reading in readings if reading.score >= readings[0].score - CLOSE][:MOST_OPTIONS]
        options = {
            brief(as_sql(reading.program, context.catalog), context.catalog): reading for reading in reversed(close)
        }
        if len(options) == 1:
            return close[0]
        recalled = [
            {"question": s.question, "query": brief(s.code["sql"], context.catalog)}
            for s in context.solved
            if "sql" in s.code
        ]
        with context.model():
            reply = self.write(
                columns=_columns(close),
                question=question,
                failed="; ".join(f"{answer.code} ({answer.reason})" for answer in failed) * (context.engine == "sql"),
                demos=[*self.write.demos, *recalled],
                config=choice(sorted(options)) | {"temperature": temperature},
            )
        return options.get(str(reply.query), close[0])


def brief(sql: str, catalog: Catalog) -> str:
    """As a small model would write it: with plain names, and without the care for missing values and ties."""
    sql = re.sub(r'"((?:[^"]|"")+)"', lambda found: plain_name(found.group(1)), sql)
    sql = re.sub(r"FROM \w+", "FROM t", sql) if len(catalog) == 1 else sql
    sql = re.sub(r"( AND [\w.()]+ IS NOT NULL)+(?= ORDER| GROUP)", "", sql)
    return re.sub(r" WHERE [\w.()]+ IS NOT NULL(?= ORDER| GROUP)|(?<=SC), \S+(?= LIMIT)", "", sql)


def _readings(question: str, catalog: Catalog, context: QueryContext) -> list[Reading]:
    found = readings_of(question, catalog, context.conventions, context.embed)
    sound = [reading for reading in found if not reading.ignored]
    return sound if sound and sound[0].score > found[0].score - NEARLY else found


def _open_phrases(question: str, readings: list[Reading], context: QueryContext) -> list[str]:
    """Names and numbers are values, and mean no column."""
    wording = Wording(question[:1000], context.conventions)
    phrases = readings[0].unused if readings else map(wording.spelled, wording.runs(wording.content & ~wording.quoted))
    return [phrase for phrase in phrases if phrase.islower() and not any(map(str.isdigit, phrase))]


def _columns(readings: Sequence[Reading]) -> str:
    queries = [query for reading in readings for query in queries_in(reading.program)]
    terms = [term for query in queries for term in (*query.terms, *(condition.term for condition in query.where))]
    return ", ".join(sorted({plain_name(term.column) for term in terms}))


def _refusal(readings: list[Reading], catalog: Catalog) -> str | None:
    if not readings:
        return "the question matches no columns of the tables, or needs a stronger model"
    best = readings[0]
    if best.ignored:
        return f"nothing in the tables matches {', '.join(map(repr, best.ignored))}, or it needs a stronger model"
    tied = [next(queries_in(reading.program)).table for reading in readings if reading.score > best.score - 1e-6]
    if len(set(tied)) > 1 and not any(catalog[name].links for name in tied):
        return f"the tables {' and '.join(dict.fromkeys(tied))} fit equally well; name one in the question"
    return None

"""Check a query's conditions: that its texts occur in the tables, and that none of the question's is left out."""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal

from rapidfuzz import fuzz, process, utils
from sqlglot import exp

from tabwright.core.answer import CodeError
from tabwright.core.catalog import Catalog, DataTable, Profile
from tabwright.core.duck import literal
from tabwright.core.json_schema import spaced
from tabwright.grounding.words import keys, stems
from tabwright.query.asked_numbers import check_numbers, numbers_asked
from tabwright.query.binding import columns_in
from tabwright.query.search import Mention, rare_values
from tabwright.query.written_numbers import numbers_in_sql

SHOWN_VALUES, SHOWN_CHARACTERS, SHOWN_CHARACTERS_OF_ONE = 8, 40, 60
MISSPELLED_FROM = 88
"""The likeness to a value, out of 100, from which a name is a misspelling of it and not one that the table lacks."""
USUAL_CONSTANTS = frozenset(map(Decimal, (0, 1, 2, 100)))
"""Right queries use these for tests, halves and percentages, though the question has none of them."""


def ground_literals(query: exp.Query, question: str, catalog: Catalog) -> list[str]:
    """Respell each text of a query as its column has it. Return notes on the names that no table has."""
    notes = []
    for column, table, profile in list(columns_in(query, catalog)):
        test = column.parent
        if isinstance(test, exp.Like | exp.ILike) and not isinstance(test.parent, exp.Escape):
            is_pattern = not test.expression.is_string or re.search("[%_]", test.expression.name)
            other = exp.ILike if is_pattern else exp.NEQ if test.args.get("negate") else exp.EQ
            test = test.replace(other(**test.args) if is_pattern else other(this=test.this, expression=test.expression))
            if is_pattern and not profile.is_text:
                column.replace(exp.cast(column.copy(), "text"))
            elif is_pattern and test.expression.is_string:
                _check_pattern(test.expression.name.strip("%"), question, table, profile)
        if profile.kind == "list" and isinstance(test, exp.EQ) and test.expression.is_string:
            test = test.replace(exp.ArrayContains(this=column, expression=test.expression))
        if not profile.values or not isinstance(test, exp.EQ | exp.NEQ | exp.In | exp.ArrayContains):
            continue
        texts = [part for part in test.iter_expressions() if part.is_string]
        found = [_occurring(text.name, table, profile) for text in texts]
        absent = (text.name for text, values in zip(texts, found, strict=True) if not values and text.name)
        notes += [_absent(name, question, table, profile) for name in absent]
        spelled = [value for text, values in zip(texts, found, strict=True) for value in values or [text.name]]
        if len(spelled) == len(texts) or profile.kind == "list":
            for text, value in zip(texts, spelled, strict=False):
                text.set("this", value)
        else:
            among = column.isin(*spelled)
            test.replace(exp.not_(among) if isinstance(test, exp.NEQ) else among)
    return notes


def _occurring(text: str, table: DataTable, column: Profile) -> list[str]:
    """Return the values that are the text but for case and accents, or else the only one that has its words."""
    wanted = keys(text)
    values = list(dict.fromkeys([*column.values, *rare_values(table, column, [text])]))
    if same := [value for value in values if keys(value) == wanted and _signs(value) == _signs(text)]:
        return same
    holding = _holding(text, table, column)
    if len(holding) != 1:
        return []
    further_words = len(keys(holding[0])) - len(wanted)
    return holding if further_words <= len(wanted) + 1 else []


def _signs(text: str) -> list[str]:
    return re.findall(r"[+#<>=%]|-(?!\w)|(?<!\w)-", text)


def _holding(text: str, table: DataTable, column: Profile) -> list[str]:
    """Return the column's values that have the text among their words."""
    values = dict.fromkeys([*column.values, *rare_values(table, column, [text], within=True)])
    inner = f" {' '.join(keys(text))} "
    return [value for value in values if inner in f" {' '.join(keys(value))} " and _signs(value) == _signs(text)]


def _other_with(text: str, table: DataTable, column: Profile) -> Profile | None:
    """Return another column of which the text is a value."""
    return next(
        (other for other in table.columns if keys(text) in map(keys, other.values) and other is not column), None
    )


def _check_pattern(text: str, question: str, table: DataTable, column: Profile) -> None:
    """Refuse to search a column for words that it lacks and another has, unless the question names this one."""
    is_asked = set(stems(spaced(column.name))) & set(stems(question))
    if is_asked or not keys(text) or any(text.lower() in value.lower() for value in column.values):
        return
    if (other := _other_with(text, table, column)) and not _holding(text, table, column):
        raise CodeError(f"no {column.name} contains {literal(text)}; that is a value of {other.name}")


def _absent(text: str, question: str, table: DataTable, column: Profile) -> str:
    """Return a note on a name that the column lacks. Refuse the query if the text looks like a mistake."""
    cause = f"no {column.name} is {literal(text)}"
    if holding := _holding(text, table, column):
        example = literal(holding[0][:SHOWN_CHARACTERS_OF_ONE])
        raise CodeError(f"{cause}, but some contain it, such as {example}; use ILIKE with %")
    if other := _other_with(text, table, column):
        raise CodeError(f"{cause}; that is a value of {other.name}")
    near = process.extract(text, column.values, scorer=fuzz.ratio, processor=utils.default_process, limit=SHOWN_VALUES)
    # An ordinary word may be nothing that this column could hold, and then none is no answer.
    is_name = re.search(rf"""(?<=.)(?:(?=[A-Z\d])|(?<=['"‘“]))(?i:{re.escape(text)})""", question)
    if not is_name or (near and near[0][1] >= MISSPELLED_FROM):
        nearest = ", ".join(literal(match[0][:SHOWN_CHARACTERS]) for match in near)
        raise CodeError(f"{cause}; its nearest values are {nearest}")
    return cause[0].upper() + cause[1:]


def check_complete(
    query: exp.Query, question: str, mentions: Sequence[Mention], strict: bool, catalog: Catalog | None = None
) -> None:
    """Refuse a query that leaves out a value or a number that the question names. `check_numbers` explains `strict`."""
    constants = [constant.name for constant in query.find_all(exp.Literal)]
    columns = {column.name.lower() for column in query.find_all(exp.Column)}
    covered = {word for text in (*constants, *columns) for word in stems(text)}
    covered |= {word for mention in mentions if mention.column.lower() in columns for word in mention.words}
    if unused := next((mention for mention in mentions if mention.is_sure and not mention.words & covered), None):
        raise CodeError(f"the query leaves out the condition that {unused.column} is {literal(unused.value)}")
    check_numbers(numbers_in_sql(query, catalog or {}), question, strict)


def check_tables(query: exp.Query, used: Collection[str], question: str, catalog: Catalog) -> None:
    """Refuse a count that ignores the child table asked about, and a choice among like tables that is a guess."""
    asked = set(stems(question))
    for name, table in catalog.items() if query.find(exp.Count) else ():
        if name not in used and set(stems(spaced(name))) <= asked and any(link.parent in used for link in table.links):
            raise CodeError(f"the question is about {name}, which the query does not read; join it")
    for name in used:
        for other, table in catalog.items():
            is_twin = other not in used and _stored_names(table) == _stored_names(catalog[name])
            if is_twin and not (set(stems(spaced(name))) - set(stems(spaced(other)))) & asked:
                raise CodeError(f"the table {other} has the same columns as {name}; name one, or use both")


def _stored_names(table: DataTable) -> list[str]:
    return [column.name for column in table.columns if column.derived is None]


def is_suspect(query: exp.Query, question: str) -> bool:
    """Tell whether a condition or factor has a number that the question lacks, or rows are taken in no order."""
    limit = query.args.get("limit")
    if limit and limit.expression.name != "1" and not query.args.get("order"):
        return True
    numbers = (constant for constant in query.find_all(exp.Literal) if constant.is_number)
    used = {Decimal(number.name) for number in numbers if isinstance(number.parent, exp.Predicate | exp.Mul | exp.Div)}
    asked = {abs(value) for number in numbers_asked(question) for value in number.values}
    return bool(used - USUAL_CONSTANTS - asked - set(map(Decimal, filter(str.isdecimal, stems(question)))))

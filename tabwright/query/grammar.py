"""The grammar of the queries that a model may write where its decoding can be held: only over columns that exist."""

import json
from collections.abc import Iterable

from tabwright.core.answer import AnswerType
from tabwright.core.catalog import Catalog
from tabwright.query.names import Names

_FUNCTIONS = """count sum avg min max median stddev variance corr quantile_cont bool_and bool_or abs round floor ceil
    sqrt ln greatest least coalesce nullif length len lower upper trim substr left right replace split_part concat
    string_split regexp_extract regexp_matches list_contains unnest year month day quarter week hour minute dayname
    monthname isodow date_trunc date_diff strftime row_number rank dense_rank lag lead"""
# Free names would let any column through, so an alias is one of a few, unless only the user will read it.
_RULES = r"""
top: "SELECT " "DISTINCT "? items rest? | /WITH [^"\\\x00-\x1f]+/
select: "SELECT " "DISTINCT "? (item (", " item)* | "*") rest?
item: expr (" AS " ALIAS)?
shown: expr (" AS " (ALIAS | NAME))?
rest: " FROM " source (JOIN source " ON " cond)* (" WHERE " cond)? group? order? limit? (SET select)?
group: " GROUP BY " key (", " key)* (" HAVING " cond)?
order: " ORDER BY " key WAY? (", " key WAY?)*
key: expr | NAME
limit: " LIMIT " /[0-9]{1,4}/ (" OFFSET " /[0-9]{1,4}/)?
source: (TABLE | "(" select ")") TABLE_ALIAS?
expr: value | cond
cond: test ((" AND " | " OR ") test)*
test: "NOT " test | "(" cond ")" | "EXISTS (" select ")" | TRUTH "(" exprs ")" | QUALIFIER? FLAG | value COMPARE value
    | value (" IS NULL" | " IS NOT NULL") | value IN (select | exprs) ")" | value " BETWEEN " value " AND " value
exprs: expr (", " expr)*
value: atom (ARITHMETIC atom)*
atom: QUALIFIER? COLUMN | ALIAS | NUMBER_ | TEXT | CONSTANT | "(" (value | select) ")" | call | case
    | "CAST(" expr " AS " TYPE ")" | "EXTRACT(" PART " FROM " value ")" | "INTERVAL " NUMBER_ " " PART
call: FUNCTION "(" ("*" | "DISTINCT "? exprs)? ")" (" FILTER (WHERE " cond ")")? window?
window: " OVER (" ("PARTITION BY " exprs order? | "ORDER BY " value WAY?)? ")"
case: "CASE" (" WHEN " cond " THEN " value)+ (" ELSE " value)? " END"
JOIN: " JOIN " | " LEFT JOIN "
SET: " UNION " | " UNION ALL " | " EXCEPT " | " INTERSECT "
WAY: " ASC" | " DESC"
IN: " IN (" | " NOT IN ("
COMPARE: / (=|<>|!=|<|<=|>|>=|(NOT )?I?LIKE) /
ARITHMETIC: / ([-+*\/%]|\|\|) /
TRUTH: /BOOL_AND|BOOL_OR|LIST_CONTAINS|REGEXP_MATCHES/
TYPE: /INT|INTEGER|REAL|FLOAT|DOUBLE|TEXT|VARCHAR|DATE/
PART: /YEAR|QUARTER|MONTH|WEEK|DAY|HOUR|MINUTE/
CONSTANT: /TRUE|FALSE|NULL|CURRENT_DATE/
NUMBER_: /-?[0-9]{1,15}(\.[0-9]{1,9})?/
TEXT: /'([^'"\\\x00-\x1f]|''|\\["\\])*'/
ALIAS: /n|value|total|count|cnt|previous/
NAME: /[a-z][a-z0-9_]{0,30}/
TABLE_ALIAS: / (AS )?([a-z]{1,2}|[tT][0-9])/
QUALIFIER: (TABLE | /[a-z]{1,2}|[tT][0-9]/) "."
"""
_ITEMS = {"boolean": '(cond | case) (" AS " NAME)?', "table": 'shown (", " shown)* | "*"'}


def sql_grammar(catalog: Catalog, names: Names, wanted: AnswerType | None) -> str:
    """Return the grammar in llguidance's Lark, for the inside of a JSON string. Its first rule is `top`."""
    columns = [column for table in catalog.values() for column in table.columns]
    flags = [names(column.name) for column in columns if column.kind == "boolean"]
    words = {
        "TABLE": map(names, catalog),
        "COLUMN": (names(column.name) for column in columns),
        "FLAG": flags or ["TRUE"],
        "FUNCTION": _FUNCTIONS.upper().split(),
    }
    items = _ITEMS.get(wanted or "table", 'shown (", " shown)?')
    return "\n".join([_RULES, f"items: {items}", *(f"{kind}: {_any(allowed)}" for kind, allowed in words.items())])


def _any(words: Iterable[str]) -> str:
    return " | ".join(json.dumps(word, ensure_ascii=False) for word in dict.fromkeys(words))

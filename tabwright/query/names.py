"""Names that need no quotation marks. A model reads and writes SQL with these, and the user sees the real ones."""

from functools import cache

import regex
import sqlglot
from sqlglot import exp

from tabwright.core.catalog import Catalog
from tabwright.core.duck import scratch
from tabwright.core.json_schema import spaced, unique_name

MOST_WORDS, LONGEST_NAME = 8, 60


class Names:
    """Translates between the real names of tables and columns and their plain ones. Calling it gives a plain name."""

    def __init__(self, catalog: Catalog) -> None:
        every = [*catalog, *(column.name for table in catalog.values() for column in table.columns)]
        self._plain: dict[str, str] = {}
        self._real: dict[str, str] = {}
        taken = set[str]()
        for name in sorted(every, key=lambda name: _simplified(name) != name.lower()):
            if name.lower() not in self._plain:
                self._plain[name.lower()] = unique_name(_simplified(name), taken)
                self._real[self._plain[name.lower()]] = name

    def __call__(self, name: str) -> str:
        return self._plain.get(name.lower(), name)

    def with_real(self, query: exp.Query) -> exp.Query:
        """Put the real names into a query, in place."""
        for identifier in query.find_all(exp.Identifier):
            if real := self._real.get(identifier.name.lower()):
                identifier.replace(exp.to_identifier(real, quoted=_simplified(real) != real.lower() or None))
        return query

    def with_plain(self, sql: str) -> str:
        """Return the SQL with plain names."""
        query = sqlglot.parse_one(sql, "duckdb")
        for identifier in query.find_all(exp.Identifier):
            if plain := self._plain.get(identifier.name.lower()):
                identifier.replace(exp.to_identifier(plain, quoted=False))
        return query.sql("duckdb")


def _simplified(name: str) -> str:
    """Make a name that SQL takes without quotation marks."""
    words = regex.findall(r"[\p{L}\d][\p{L}\p{M}\d]*", spaced(name).replace("%", " percent ").replace("#", " no "))
    # Long headings, such as a survey's questions, often differ only at their end.
    words = words if len(words) <= MOST_WORDS else words[: MOST_WORDS // 2] + words[-MOST_WORDS // 2 :]
    plain = "_" * name.startswith("_") + "_".join(words)[:LONGEST_NAME]
    return f"{plain}_" if plain in _reserved() else plain if regex.match(r"\D", plain) else f"c_{plain}"


@cache
def _reserved() -> frozenset[str]:
    """Return the words that DuckDB or SQLGlot would not take for a column."""
    dialect = sqlglot.Dialect.get_or_raise("duckdb")
    with scratch() as connection:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
        of_duckdb = {word for (word,) in connection.execute(query).fetchall()}
    allowed = dialect.parser_class.ID_VAR_TOKENS - {sqlglot.TokenType.INTERVAL, sqlglot.TokenType.CURRENT_DATE}
    of_sqlglot = {word.lower() for word, kind in dialect.tokenizer_class.KEYWORDS.items() if kind not in allowed}
    return frozenset(of_duckdb | of_sqlglot)

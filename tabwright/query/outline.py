"""The tables as a model sees them: their columns by name, and those that matter to a question in full."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from tabwright.core.catalog import Catalog, Profile
from tabwright.core.duck import literal
from tabwright.core.json_schema import spaced
from tabwright.grounding.words import keys
from tabwright.query.search import Mention

SHOWN_VALUES, ALL_VALUES_UP_TO, SHOWN_CHARACTERS = 3, 8, 40
LARGEST_SCALE = 10
"""The largest number up to which a column's range is shown, as for flags, shares and ratings.

Any other range tempts a model to make it a condition.
"""
Name = Callable[[str], str]
Place = tuple[str, str]


def with_only(catalog: Catalog, places: Collection[Place]) -> Catalog:
    """Cut a catalog down to these columns, their typed views, and the tables and keys that join them."""
    names = {table for table, _ in places}
    names |= {name for name, table in catalog.items() if len({link.parent for link in table.links} & names) > 1}
    wanted, tables = set(places), {}
    for name in (name for name in catalog if name in names):
        tables[name] = replace(catalog[name], links=tuple(link for link in catalog[name].links if link.parent in names))
        for link in tables[name].links:
            wanted |= {(name, key) for key in link.own_columns} | {(link.parent, key) for key in link.parent_columns}
    return {
        name: replace(
            t, columns=tuple(c for c in t.columns if c.derived == "" or {(name, c.name), (name, c.derived)} & wanted)
        )
        for name, t in tables.items()
    }


def listed(catalog: Catalog, name: Name) -> str:
    """Write the tables on one line, with the names of their columns."""
    return "; ".join(f"{name(t.name)}({', '.join(name(c.name) for c in t.columns)})" for t in catalog.values())


def described(catalog: Catalog, name: Name, in_full: bool) -> str:
    """Write the tables as CREATE statements. They are the same for every question, so a model reads them once."""
    lines = []
    for table in catalog.values():
        columns = [f"{name(column.name)} {_type(column)}" for column in table.columns]
        if in_full:
            notes = (_about(column, name) for column in table.columns)
            columns = [f"\n{column},{note and ' -- '}{note}" for column, note in zip(columns, notes, strict=True)] + [
                "\n"
            ]
        lines.append(f"CREATE TABLE {name(table.name)} ({('' if in_full else ', ').join(columns)});")
        for link in table.links:
            pairs = zip(link.own_columns, link.parent_columns, strict=True)
            on = " AND ".join(f"{name(table.name)}.{name(a)} = {name(link.parent)}.{name(b)}" for a, b in pairs)
            lines.append(f"-- Join on {on}")
    return "\n".join(lines)


def detailed(columns: Sequence[Profile], name: Name) -> str:
    """Write a line for each column, with what is known of its values."""
    return "\n".join(
        dict.fromkeys(f"- {name(column.name)}: {_about(column, name) or _type(column)}" for column in columns)
    )


def named_values(mentions: Sequence[Mention], name: Name) -> str:
    """Write the values that the question names as conditions."""
    return "; ".join(dict.fromkeys(f"{name(mention.column)} = {literal(mention.value)}" for mention in mentions))


def _type(column: Profile) -> str:
    kinds = {"number": ("REAL", "INT"), "date": ("TIMESTAMP", "DATE"), "boolean": ["BOOLEAN"], "list": ["TEXT[]"]}
    return kinds.get(column.kind, ["TEXT"])[-1 if column.whole else 0]


def _about(column: Profile, name: Name) -> str:
    """Write a column's description, with some of its values or its range."""
    about = [column.description] + [column.name] * (len(keys(spaced(column.name))) > len(keys(name(column.name))))
    if column.name.startswith("_"):
        about = []
    elif column.values:
        spread = column.values[:: max(len(column.values) // SHOWN_VALUES, 1)][:SHOWN_VALUES]
        shown = column.values if column.distinct <= ALL_VALUES_UP_TO else spread
        cut = (
            literal(value if len(value) <= SHOWN_CHARACTERS else f"{value[:SHOWN_CHARACTERS]}...") for value in shown
        )
        about.append(", ".join([*cut, *["..."] * (column.distinct > len(shown))]))
    elif isinstance(column.high, str) or (column.high is not None and abs(column.high) <= LARGEST_SCALE):
        low, high = (f"{end:.10g}" if isinstance(end, float) else end for end in (column.low, column.high))
        about.append(f"{low} {'or' if column.distinct == 2 else 'to'} {high}")
    return " ".join("; ".join(filter(None, about)).split())

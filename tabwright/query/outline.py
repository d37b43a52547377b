"""The tables as a model sees them: their columns by name, and those that matter to a question in full."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from tabwright.checks.words import keys
from tabwright.core.catalog import Catalog, Profile
from tabwright.core.duck import literal
from tabwright.core.json_schema import spaced
from tabwright.query.search import Mention

SHOWN_VALUES, ALL_VALUES_UP_TO, SHOWN_CHARACTERS = 3, 8, 40
LARGEST_SCALE = 10
"""Flags, shares and ratings show their range. Any other range tempts a model to make it a condition."""
Name = Callable[[str], str]
Place = tuple[str, str]


def with_only(catalog: Catalog, places: Collection[Place]) -> Catalog:
    """These columns, their typed views, and the tables and keys that join them."""
    names = {table for table, _ in places}
    names |= {name for name, table in catalog.items() if len({link.parent for link in table.links} & names) > 1}
    wanted, tables = set(places), {}
    for name in (name for name in catalog if name in names):
        tables[name] = replace(catalog[name], links=tuple(own for own in catalog[name].links if own.parent in names))
        for link in tables[name].links:
            wanted |= {(name, own) for own in link.own_columns} | {(link.parent, own) for own in link.parent_columns}
    return {
        name: replace(
            t, columns=tuple(c for c in t.columns if c.derived == "" or {(name, c.name), (name, c.derived)} & wanted)
        )
        for name, t in tables.items()
    }


def listed(catalog: Catalog, name: Name) -> str:
    return "; ".join(f"{name(t.name)}({', '.join(name(c.name) for c in t.columns)})" for t in catalog.values())


def described(catalog: Catalog, name: Name, in_full: bool) -> str:
    """It is the same for every question, so that a model need read it only once."""
    lines = []
    for table in catalog.values():
        columns = [f"{name(own.name)} {_type(own)}" for own in table.columns]
        if in_full:
            notes = (_about(own, name) for own in table.columns)
            columns = [f"\n{own},{note and ' -- '}{note}" for own, note in zip(columns, notes, strict=True)] + ["\n"]
        lines.append(f"CREATE TABLE {name(table.name)} ({('' if in_full else ', ').join(columns)});")
        for link in table.links:
            pairs = zip(link.own_columns, link.parent_columns, strict=True)
            on = " AND ".join(f"{name(table.name)}.{name(a)} = {name(link.parent)}.{name(b)}" for a, b in pairs)
            lines.append(f"-- Join on {on}")
    return "\n".join(lines)


def detailed(columns: Sequence[Profile], name: Name) -> str:
    return "\n".join(dict.fromkeys(f"- {name(own.name)}: {_about(own, name) or _type(own)}" for own in columns))


def named_values(mentions: Sequence[Mention], name: Name) -> str:
    return "; ".join(dict.fromkeys(f"{name(own.column)} = {literal(own.value)}" for own in mentions))


def _type(column: Profile) -> str:
    kinds = {"number": ("REAL", "INT"), "date": ("TIMESTAMP", "DATE"), "boolean": ["BOOLEAN"], "list": ["TEXT[]"]}
    return kinds.get(column.kind, ["TEXT"])[-1 if column.whole else 0]


def _about(column: Profile, name: Name) -> str:
    about = [column.description] + [column.name] * (len(keys(spaced(column.name))) > len(keys(name(column.name))))
    if column.name.startswith("_"):
        about = []
    elif column.values:
        spread = column.values[:: max(len(column.values) // SHOWN_VALUES, 1)][:SHOWN_VALUES]
        shown = column.values if column.distinct <= ALL_VALUES_UP_TO else spread
        cut = (literal(own if len(own) <= SHOWN_CHARACTERS else f"{own[:SHOWN_CHARACTERS]}...") for own in shown)
        about.append(", ".join([*cut, *["..."] * (column.distinct > len(shown))]))
    elif isinstance(column.high, str) or (column.high is not None and abs(column.high) <= LARGEST_SCALE):
        low, high = (f"{own:.10g}" if isinstance(own, float) else own for own in (column.low, column.high))
        about.append(f"{low} {'or' if column.distinct == 2 else 'to'} {high}")
    return " ".join("; ".join(filter(None, about)).split())

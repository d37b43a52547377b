"""What each column of a Parquet file holds, found without holding the file in memory."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tabwright.core.catalog import ColumnKind, Doubt, Profile, parquet
from tabwright.core.conventions import Conventions, agreed
from tabwright.core.duck import Connection, count_of, literal, quoted
from tabwright.core.json_schema import spaced, unique_name
from tabwright.readers.data.conversions import FAILED, MISSING, MOSTLY, Conversion, conventions_in, conversion
from tabwright.readers.data.views import NUMBER, are_durations, views_of, without_remarks

SAMPLE_ROWS, SAMPLE_VALUES = 100_000, 1000
MOST_FORMS = 2000
KEPT_VALUES, LONGEST_VALUE = 300, 200
SERIAL_DATES = "it is read as numbers, but looks like a spreadsheet's dates; format it as dates and save it again"
EXACT_UP_TO_ROWS = 2_000_000
FIRST_SERIAL_DATE, LAST_SERIAL_DATE = 20_000, 60_000
"""Spreadsheets count days from 1900, and this is from 1954 to 2064."""
LEAST_VIEW_SHARE = 0.5
"""The numbers within a column's texts become a column if this share of the texts has one."""
SHOWN_CHARACTERS = 30
SCANNED_PER_KEPT_VALUE = 10
"""With more distinct values for each one that is kept, only a sample is searched for the commonest."""
LONGEST_CATEGORY = 60
"""A column whose values are longer on average is free text."""
FEW_CATEGORIES = 20
"""Up to so many distinct values are categories even if they seldom repeat."""


def profiles_of(
    connection: Connection,
    file: Path,
    names: Sequence[str] | None = None,
    given: Conventions | None = None,
    guess: Conventions | None = None,
) -> tuple[int, tuple[Profile, ...]]:
    """Return a file's number of rows and the profile of each column.

    Text is converted only with `given`; `guess` settles what nothing else does.
    """
    table = parquet(file)
    rows = count_of(connection, table)
    stored = [row[:2] for row in connection.execute(f"DESCRIBE FROM {table}").fetchall()]
    texts = {name: f"nullif(trim({quoted(name)}), '')" for name, kind in stored if given and kind == "VARCHAR"}
    samples = {name: _sample(connection, table, text) for name, text in texts.items()}
    fallbacks = [given or Conventions(), agreed(list(map(conventions_in, samples.values()))), guess or Conventions()]
    profiles, taken = [], set[str]()
    views: list[tuple[str, str, str, Conversion]] = []

    def converted(text: str, sample: list[str], least: float = MOSTLY) -> Conversion | None:
        numeric = sample if least == MOSTLY else [value for value in sample if re.search(r"\d", value)]
        examples = partial(_examples, connection, table, text)
        found = conversion(text, numeric, [conventions_in(sample), *fallbacks], examples)
        return found and _checked(connection, table, text, found, least)

    for at, (name, kind) in enumerate(stored):
        shown = " ".join((names[at] if names else name).split())
        read = _native(quoted(name), kind)
        if text := texts.get(name):
            bare = without_remarks(text, samples[name])
            sample = samples[name] if bare == text else _sample(connection, table, bare)
            read = converted(bare, sample) or Conversion("text", text)
        profile = _profile(connection, table, rows, read)
        if shown or profile.missing < rows:
            title = unique_name(shown or f"column_{at + 1}", taken)
            note = profile.note or (SERIAL_DATES if _are_serial_dates(title, profile) else None)
            is_duration = read.kind == "text" and are_durations(samples.get(name, ()))
            profiles.append(replace(profile, name=title, note=note, is_duration=is_duration))
            if text and read.note:
                views.append((title, "text", "as it is written", Conversion("text", text)))
            for ending, about, inner in views_of(text, samples[name]) if text and read.kind == "text" else ():
                if view := converted(inner, _sample(connection, table, inner), LEAST_VIEW_SHARE):
                    views.append((title, ending, about, view))
    for title, ending, about, view in views:
        name, profile = unique_name(f"{title} {ending}", taken), _profile(connection, table, rows, view)
        profiles.append(replace(profile, name=name, description=f"{title}: {about}", derived=title))
    if given:
        order = Profile(unique_name("row_no", taken), "number", "file_row_number + 1", rows, whole=True, derived="")
        profiles.append(replace(order, description="the position of a row, for first, last, next or previous"))
    return rows, tuple(profiles)


def _are_serial_dates(name: str, profile: Profile) -> bool:
    """Whether a column of numbers looks like dates that a spreadsheet wrote as counts of days."""
    is_in_range = (
        profile.kind == "number"
        and float(profile.low or 0) >= FIRST_SERIAL_DATE
        and float(profile.high or 0) <= LAST_SERIAL_DATE
    )
    return is_in_range and bool(re.search(r"\b(date|day|datum|fecha)\b", spaced(name)))


def _native(column: str, stored: str) -> Conversion:
    if stored.endswith("]"):
        return Conversion("list", f"{column}::VARCHAR[]")
    if stored == "BOOLEAN":
        return Conversion("boolean", column)
    if re.fullmatch(r"U?(TINY|SMALL)INT|U?INTEGER|BIGINT", stored):
        return Conversion("number", f"{column}::BIGINT")  # A narrow type would overflow in a difference.
    if stored in ("FLOAT", "DOUBLE"):
        exact = f"{column}::VARCHAR::DOUBLE" if stored == "FLOAT" else column
        return Conversion("number", f"CASE WHEN isfinite({column}) THEN {exact} END")
    if re.match(r"DECIMAL|U?(HUGE|BIG)INT", stored):
        return Conversion("number", column)
    if re.match("DATE|TIMESTAMP", stored):
        return Conversion("date", f"{column}::TIMESTAMP")
    return Conversion("text", f"{column}::VARCHAR")


def _sample(connection: Connection, table: str, text: str) -> list[str]:
    head = f"SELECT {text} AS v FROM {table} WHERE v IS NOT NULL LIMIT {SAMPLE_ROWS}"
    query = f"SELECT v FROM (SELECT DISTINCT v FROM ({head})) ORDER BY hash(v) LIMIT {SAMPLE_VALUES}"
    return [value for (value,) in connection.execute(query).fetchall()]


def _examples(connection: Connection, table: str, text: str, form: str) -> dict[str, list[str]]:
    """Return the commonest forms of the whole column, each with its least and greatest value."""
    forms = f"SELECT {form}, [min({text}), max({text})] FROM {table} WHERE {text} IS NOT NULL GROUP BY 1"
    return dict(connection.execute(f"{forms} ORDER BY count(*) DESC, 1 LIMIT {MOST_FORMS}").fetchall())


def _checked(connection: Connection, table: str, text: str, converted: Conversion, least: float) -> Conversion | None:
    """Return the conversion that the sample proposed if the whole column bears it out, or else None.

    What it cannot read may have been a value, so that adds a note and doubts.
    """
    sql, stated = converted.sql, f"lower({text}) NOT IN ({', '.join(map(literal, MISSING))})"
    [(count, read, unread, figure, word, usual)] = connection.execute(
        f"SELECT count(*) FILTER (NOT regexp_full_match(t, {literal(FAILED)})), count(v), count(*) FILTER (v IS NULL), "
        "min(t) FILTER (v IS NULL AND regexp_matches(t, '\\d')), min(t) FILTER (v IS NULL), max(v)::VARCHAR "
        f"FROM (SELECT {text} AS t, {sql} AS v FROM {table} WHERE {stated})"
    ).fetchall()
    if read < least * count or not read:
        return None
    if not unread:
        return converted
    inner = {
        "number": f"TRY_CAST(replace(regexp_extract({text}, {literal(NUMBER)}), ',', '') AS DOUBLE)",
        "date": f"coalesce(try(make_date(regexp_extract({text}, '\\d{{4}}')::INT, 7, 1)), {literal(usual)})",
    }
    note = f"values that are no {converted.kind}: {unread:,}, such as {(figure or word)[:SHOWN_CHARACTERS]!r}"
    cause, doubts = f"the answer depends on {note}; mend them, or leave them blank", list(converted.doubts)
    if figure and converted.kind in inner:
        other = f"CASE WHEN {stated} AND regexp_matches({text}, '\\d') THEN {inner[converted.kind]} END"
        doubts.append(Doubt("digits", f"coalesce({sql}, {other})", cause))
    if converted.kind == "number":
        doubts.append(Doubt("words", f"coalesce({sql}, CASE WHEN {stated} THEN {float(usual) or 1} END)", cause))
    return converted._replace(note=note, doubts=tuple(doubts))


def _profile(connection: Connection, table: str, rows: int, read: Conversion) -> Profile:
    column = f"(SELECT {read.sql} AS v FROM {table})"
    items = f"(SELECT unnest(v) AS v FROM {column})" if read.kind == "list" else column
    counted = "count(DISTINCT v)" if rows <= EXACT_UP_TO_ROWS else "approx_count_distinct(v)"
    extent = {
        "number": "min(v)::DOUBLE, max(v)::DOUBLE, bool_and(v = trunc(v) AND abs(v::DOUBLE) < 9e18)",
        "date": "min(v)::DATE::VARCHAR, max(v)::DATE::VARCHAR, bool_and(v = v::DATE)",
    }.get(read.kind, "NULL, NULL, false")
    [(distinct, filled, low, high, whole)] = connection.execute(
        f"SELECT {counted}, count(v), {extent} FROM {items}"
    ).fetchall()
    sql = f"({read.sql})::{'DATE' if read.kind == 'date' else 'BIGINT'}" if whole else read.sql
    values: list[str] = []
    if read.kind in ("text", "list"):
        part = items if distinct <= SCANNED_PER_KEPT_VALUE * KEPT_VALUES else f"(FROM {items} LIMIT {SAMPLE_ROWS})"
        common = f"SELECT v FROM {part} WHERE v IS NOT NULL GROUP BY v ORDER BY count(*) DESC, v LIMIT {KEPT_VALUES}"
        values = [value for (value,) in connection.execute(common).fetchall()]
    kind = _text_kind(values, distinct, filled) if read.kind == "text" else read.kind
    missing = max(rows - filled, 0) if kind != "list" else 0
    kept = tuple(value for value in values if len(value) <= LONGEST_VALUE)
    return Profile("", kind, sql, distinct, missing, low, high, bool(whole), kept, note=read.note, doubts=read.doubts)


def _text_kind(values: list[str], distinct: int, filled: int) -> ColumnKind:
    if values and sum(value.startswith(("http://", "https://", "www.")) for value in values) >= MOSTLY * len(values):
        return "url"
    is_long = sum(map(len, values)) > LONGEST_CATEGORY * len(values)
    return "text" if is_long or distinct > max(filled / 2, FEW_CATEGORIES) else "category"

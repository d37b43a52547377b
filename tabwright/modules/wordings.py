"""Learn from labels what else a text calls a column, such as `berths` for Beds. This takes no model call."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from tabwright.checks import figures
from tabwright.checks.words import FUNCTION_WORDS
from tabwright.core.records import rows_at, value_at
from tabwright.core.schema import Schema, Table
from tabwright.modules.entities import find_entities
from tabwright.modules.extract import wide_tables
from tabwright.modules.figures import lone_figures
from tabwright.modules.lessons import Lesson

Synonyms = dict[str, dict[str, list[str]]]
"""By table, then by column."""
LEAST_SEEN, LEAST_RIGHT = 5, 0.6


def with_synonyms(table: Table, learned: Synonyms) -> Table:
    own = learned.get(table.name, {})
    columns = tuple(replace(c, synonyms=(*c.synonyms, *own.get(c.name, ()))) for c in table.columns)
    return replace(table, columns=columns, children=tuple(with_synonyms(child, learned) for child in table.children))


def learned_synonyms(schema: Schema, lessons: Iterable[Lesson]) -> Synonyms:
    """The shortest runs of words that, after a number, mostly mean one column, and that its name does not cover."""
    tables = wide_tables(schema.root)
    seen: Counter[tuple[str, str]] = Counter()
    right: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    gained: Counter[tuple[str, str, str]] = Counter()
    for lesson in lessons if tables else ():
        source = lesson.source
        labels = {
            (table.name, str(value_at(row, table.column(table.key[0]).path))): row
            for table in tables
            for row in rows_at(lesson.record, table)
        }
        entities = find_entities(source, list(labels))
        for table in tables:
            for entity, number in lone_figures(source, [entity for entity in entities if entity.kind == table.name]):
                row, named = labels[table.name, entity.name], figures.named_column(source, number.span, table)
                meant = [c.name for c in figures.numeric_columns(table) if value_at(row, c.path) in number.sizes]
                for phrase in figures.phrases_after(source, number.span):
                    seen[table.name, phrase] += 1
                    right[table.name, phrase].update(meant)
                    gained.update((table.name, phrase, name) for name in meant if not named or named.name != name)

    learned: Synonyms = defaultdict(lambda: defaultdict(list))
    for (name, phrase), counts in sorted(right.items(), key=lambda item: (len(item[0][1]), item[0])):
        for column, count in counts.most_common(1):
            is_new = gained[name, phrase, column] >= max(LEAST_SEEN, count / 2)
            is_wording = phrase.split()[-1] not in FUNCTION_WORDS and phrase.replace(" ", "").isalpha()
            if is_new and is_wording and count >= LEAST_RIGHT * seen[name, phrase]:
                known = learned[name][column]
                known += [phrase] * (not any(phrase.startswith(f"{shorter} ") for shorter in known))
    return {name: dict(columns) for name, columns in learned.items()}

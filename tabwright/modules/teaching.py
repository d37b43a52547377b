"""Give a pipeline's predictors demonstrations made from labels. This takes no model call."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import dspy

from tabwright.core.schema import Schema
from tabwright.modules import examples
from tabwright.modules.entities import find_entities
from tabwright.modules.extract import NARROW_PASSAGE, directly_read, wide_tables
from tabwright.modules.figures import puzzles, shares, whole_question
from tabwright.modules.lessons import Lesson
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.wordings import learned_synonyms

LESSONS, WORDING_LESSONS = 200, 1000
MOST_DEMOS = 8
NARROW_CHARACTERS, WHOLE_CHARACTERS = 3600, 12_000


def taught(start: Pipeline, schema: Schema, lessons: Iterable[Lesson], used: Sequence[str]) -> Pipeline:
    pipeline: Pipeline = start.deepcopy()
    many = list(islice(lessons, WORDING_LESSONS))
    known, extract = many[:LESSONS], pipeline.extract
    predictors = dict(pipeline.named_predictors())
    if not extract.narrow:
        extract.read_record.demos = _varied([lesson.record_demo() for lesson in known], "record", WHOLE_CHARACTERS)
        return pipeline
    pipeline.synonyms = pipeline.synonyms | learned_synonyms(schema, many)
    short = [lesson for lesson in known if len(lesson.source.text) <= NARROW_PASSAGE]
    rows = [lesson.rows_demo(table) for lesson in short for table in directly_read(schema.root)]
    figures = [demo for lesson in known for demo in _figure_demos(schema, lesson)]
    wholes = {demo["question"]: demo for demo in figures if "option" in demo}
    offers = {
        "extract.read_rows": _varied(rows, "rows", NARROW_CHARACTERS),
        "extract.figures.name_figures": _varied([d for d in figures if "meaning" in d], "meaning", NARROW_PASSAGE),
        "extract.figures.pick_larger": [*examples.LARGER, *wholes.values()] if wholes else [],
    }
    for name, demos in offers.items():
        if demos and name in used:
            predictors[name].demos = demos
    return pipeline


def _figure_demos(schema: Schema, lesson: Lesson) -> Iterator[dspy.Example]:
    source, tables = lesson.source, wide_tables(schema.root)
    labels = {
        (table.name, str(row.cells[table.key[0]].value)): {
            name: span.of(source.text) for name, span in row.spans.items()
        }
        for table in tables
        for row in lesson.root.rows_of(table)
        if table.key[0] in row.cells
    }
    entities = find_entities(source, list(labels))
    for table in tables:
        own = [entity for entity in entities if entity.kind == table.name]
        for puzzle in puzzles(source, table, own):
            written = [span.of(source.text) for span in puzzle.pair]
            first, last = (labels[table.name, owner.name] for owner in (puzzle.owners[0], puzzle.owners[-1]))
            for meaning, (one, other) in puzzle.meanings.items():
                labelled = [first.get(one.name), last.get(other.name)]
                if written[0] != written[1] and (written == labelled or (one is other and written[::-1] == labelled)):
                    yield dspy.Example(**puzzle.question(source), meaning=meaning)
        for entity, pair, siblings in shares(source, table, own):
            written = [span.of(source.text) for span in pair]
            for part, whole in (siblings, siblings[::-1]):
                label = labels[table.name, entity.name]
                if written[0] != written[1] and written == [label.get(part.name), label.get(whole.name)]:
                    yield dspy.Example(**whole_question(siblings), option=whole.name)


def _varied(offered: Sequence[dspy.Example | None], output: str, room: int) -> list[dspy.Example]:
    """As many as fit, each time the one whose answer shows most that the others have not."""
    left = [(demo, set(_traits(demo[output])), len(json.dumps(demo.toDict()))) for demo in offered if demo]
    common = Counter(trait for _, traits, _ in left for trait in traits)
    shown: Counter[str] = Counter()
    chosen: list[dspy.Example] = []
    while len(chosen) < MOST_DEMOS and (left := [offer for offer in left if offer[2] <= room]):
        best = max(left, key=lambda offer: sum(common[trait] ** 0.5 / 2 ** shown[trait] for trait in offer[1]))
        left.remove(best)
        chosen.append(best[0])
        shown.update(best[1])
        room -= best[2]
    return chosen


def _traits(answer: object, field: str = "") -> Iterator[str]:
    if isinstance(answer, dict):
        for name, value in answer.items():
            yield from _traits(value, f"{field}.{name}")
    elif isinstance(answer, list):
        for value in answer:
            yield from _traits(value, field)
    else:
        yield f"{field} is {'empty' if answer is None else 'filled'}" if field else str(answer)

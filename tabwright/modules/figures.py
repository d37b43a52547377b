"""Fill the numeric columns of a wide table, where a small model would put a number in each.

Code reads the numbers that the text labels. The model only says what an unlabelled pair of numbers stands for.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, permutations
from typing import Any

import dspy

from tabwright.checks import figures
from tabwright.checks.figures import Pair
from tabwright.checks.numbers import Number
from tabwright.checks.source import Source
from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Claim, Draft
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.core.threads import in_parallel
from tabwright.modules import examples, shapes
from tabwright.modules.entities import Entity
from tabwright.modules.predictors import predictor, sureness

MAX_OFFERED = 12
VOTERS = 2


class NameFigures(dspy.Signature):
    """Say what the figures in the text stand for. Use names from the field list, or "none"."""

    field_list: str = dspy.InputField()
    text: str = dspy.InputField()
    figures: str = dspy.InputField()
    meaning: Any = dspy.OutputField()


class PickLarger(dspy.Signature):
    """Answer the question with one of the two options."""

    text: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    option: Any = dspy.OutputField()


@dataclass(frozen=True)
class Puzzle:
    """A pair without a label: two figures of one owner, or one figure of each of two."""

    pair: Pair
    owners: list[Entity]
    columns: list[Column]

    @property
    def meanings(self) -> dict[str, tuple[Column, Column]]:
        if len(self.owners) == 2:
            return {f"{column.name} of each": (column, column) for column in self.columns}
        return {f"{first.name} and {second.name}": (first, second) for first, second in permutations(self.columns, 2)}

    def question(self, source: Source) -> dict[str, str]:
        return {
            "field_list": ", ".join(column.name for column in self.columns),
            "text": source.sentence(self.pair.span).of(source.text),
            "figures": self.pair.span.of(source.text),
        }


Figure = tuple[Entity, Column, Span]


class ReadFigures(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.name_figures = predictor(NameFigures, examples.FIGURES)
        self.pick_larger = predictor(PickLarger, examples.LARGER)

    def forward(self, source: Source, table: Table, entities: list[Entity], problems: list[str]) -> dspy.Prediction:
        open_puzzles = puzzles(source, table, entities)
        asked: list[Figure] = []
        try:
            for part in in_parallel(partial(self._shared, source), [p for p in open_puzzles if len(p.owners) == 2]):
                asked += part
            asked += self._owned(source, [p for p in open_puzzles if len(p.owners) == 1], {c for _, c, _ in asked})
            for entity, pair, siblings in shares(source, table, entities):
                whole = self._larger(whole_question(siblings), [column.name for column in siblings])
                asked += [(entity, siblings[1 - whole], pair.first), (entity, siblings[whole], pair.second)]
        except DocumentError as error:
            problems.append(f"figures of {table.name}: {error}")
        settled = {(id(entity), column) for entity, column, _ in asked}
        labelled = [found for found in _labelled(source, table, entities) if (id(found[0]), found[1]) not in settled]
        drafts = [_draft(source, table, found, by_rule=False) for found in asked]
        return dspy.Prediction(drafts=drafts + [_draft(source, table, found, by_rule=True) for found in labelled])

    def _shared(self, source: Source, puzzle: Puzzle) -> list[Figure]:
        _, columns = self._meaning(source, puzzle, set())
        if not columns:
            return []
        names, text = [owner.name for owner in puzzle.owners], source.sentence(puzzle.pair.span).of(source.text)
        leader = self._larger(
            {"text": text, "question": f"Who has more {columns[0].name.lower()}: {' or '.join(names)}?"}, names
        )
        owners = puzzle.owners if leader == _larger_of(source, puzzle.pair) else puzzle.owners[::-1]
        return list(zip(owners, columns, puzzle.pair, strict=True))

    def _owned(self, source: Source, owned: list[Puzzle], taken: set[Column]) -> list[Figure]:
        """A document means the same by such a pair after every name, so the surest reading serves for all."""
        readings = in_parallel(lambda puzzle: self._meaning(source, puzzle, taken), owned[:VOTERS])
        _, columns = max(readings, key=lambda reading: reading[0], default=(0, ()))
        return [(p.owners[0], column, span) for p in owned for column, span in zip(columns, p.pair, strict=False)]

    def _meaning(self, source: Source, puzzle: Puzzle, taken: set[Column]) -> tuple[float, tuple[Column, ...]]:
        meanings = {name: columns for name, columns in puzzle.meanings.items() if taken.isdisjoint(columns)}
        reply = self.name_figures(**puzzle.question(source), config=shapes.choice([*meanings, "none"]))
        return sureness(reply), meanings.get(str(reply.meaning), ())

    def _larger(self, question: dict[str, str], options: list[str]) -> int:
        return int(self.pick_larger(**question, config=shapes.choice(options)).option == options[1])


def shares(source: Source, table: Table, entities: Sequence[Entity]) -> Iterator[tuple[Entity, Pair, list[Column]]]:
    """`31 of 40 cabins`, for the columns Cabins booked and Cabins offered."""
    for entity in entities:
        for pair in figures.pairs_in(source, entity.passages):
            siblings = figures.sibling_columns(source, pair, figures.numeric_columns(table))
            if siblings and _larger_of(source, pair) == 1:
                yield entity, pair, siblings


def whole_question(siblings: list[Column]) -> dict[str, str]:
    """A whole comes before its part, which a small model knows better than which is larger. A run asks this once."""
    return {"question": f"Which comes first: {' or '.join(c.name for c in siblings)}?"}


def puzzles(source: Source, table: Table, entities: Sequence[Entity]) -> list[Puzzle]:
    columns = figures.numeric_columns(table)
    plain = figures.plain_columns(columns)[:MAX_OFFERED]
    found: dict[tuple[int, ...], Puzzle] = {}
    for sentence in source.sentences if plain else ():
        named = [(span, entity) for entity in entities for span in entity.mentions if sentence.contains(span)]
        for pair in figures.pairs_in(source, [sentence]) if named else ():
            if figures.sibling_columns(source, pair, columns) or figures.named_column(source, pair.second, table):
                continue
            before = sorted((m for m in named if m[0].end <= pair.first.start), key=lambda mention: mention[0])
            if before and source.text[before[-1][0].end : pair.first.start].strip() == "(":
                owners = [before[-1][1]]
            else:
                owners = list({id(entity): entity for _, entity in before}.values())
                if len(owners) != 2:
                    continue
            # Of several such pairs about the same things, the first is the main one; the rest are details.
            found.setdefault(tuple(sorted(map(id, owners))), Puzzle(pair, owners, plain))
    return list(found.values())


def lone_figures(source: Source, entities: list[Entity]) -> Iterator[tuple[Entity, Number]]:
    owners = Counter(number.span for entity in entities for number in source.numbers_in(entity.passages))
    for entity in entities:
        paired = {span for pair in figures.pairs_in(source, entity.passages) for span in pair}
        # A number in a clause about several things may be their sum, or any one's.
        numbers = source.numbers_in(entity.passages)
        yield from ((entity, number) for number in numbers if number.span not in paired and owners[number.span] == 1)


def _labelled(source: Source, table: Table, entities: list[Entity]) -> Iterator[Figure]:
    for entity, lone in groupby(lone_figures(source, entities), key=lambda pair: pair[0]):
        found = [(column, n.span) for _, n in lone if (column := figures.named_column(source, n.span, table))]
        # Of two values for a column, the one that stands among the thing's other figures is taken.
        company = Counter(source.sentence(span) for _, span in found)
        best: dict[Column, Span] = {}
        for column, span in sorted(found, key=lambda figure: -company[source.sentence(figure[1])]):
            best.setdefault(column, span)
        yield from ((entity, column, span) for column, span in best.items())


def _draft(source: Source, table: Table, figure: Figure, by_rule: bool) -> Draft:
    entity, column, span = figure
    claims = {table.key[0]: Claim(entity.name), column.name: Claim(span.of(source.text), by_rule=by_rule)}
    return Draft(table, [*entity.named_at[:1], span], claims)


def _larger_of(source: Source, pair: Pair) -> int:
    first, second = (max(next(source.numbers_in([span])).sizes, default=0) for span in pair)
    return int(second >= first)

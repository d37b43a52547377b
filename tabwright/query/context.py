"""What a model is shown for one question: the columns and values that matter, and like questions with their code."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tabwright.checks.words import stems
from tabwright.core.answer import AnswerType, Solved
from tabwright.core.catalog import Catalog
from tabwright.core.json_schema import spaced
from tabwright.query import outline
from tabwright.query.examples import Example, shape_words, similar_examples
from tabwright.query.running import Runner
from tabwright.query.search import Embed, column_scores, mentions_in, name_stems

EXAMPLES, LIKELY_COLUMNS = 2, 5


class Context:
    """`room` is the number of columns that are shown in full. Six times as many are named."""

    def __init__(self, question: str, original: str, runner: Runner, embed: Embed | None, room: int) -> None:
        self.question, self.wording = question, "\n".join(dict.fromkeys([question, original]))
        self.runner, self.catalog = runner, runner.catalog
        self.name: outline.Name = runner.names if runner.engine == "sql" else repr
        self.mentions = mentions_in(self.wording, self.catalog)
        self._subject = name_stems(self.catalog).union(*(own.words for own in self.mentions))
        self._is_small = sum(own.derived != "" for t in self.catalog.values() for own in t.columns) <= room
        self._scores = {} if self._is_small else column_scores(self.wording, self.catalog, embed)
        if len(self._scores) > 6 * room:
            best = sorted(self._scores, key=lambda place: -self._scores[place])[: 6 * room]
            self.catalog = outline.with_only(self.catalog, {*best, *(own[:2] for own in self.mentions)})
        # The order of rows would tempt a model in every ranking, so only examples bring it up.
        self._shown = {
            name: replace(table, columns=tuple(own for own in table.columns if own.derived != ""))
            for name, table in self.catalog.items()
        }

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.name(own.name) for table in self._shown.values() for own in table.columns))

    def is_unknown(self, words: str) -> bool:
        """Whether they are more than the tables' own words, and those of any question."""
        return bool(set(stems(spaced(words))) - self._subject - shape_words())

    def for_plan(self) -> dict[str, str]:
        values = outline.named_values(self.mentions, self.name)
        return {"tables": outline.listed(self._shown, self.name), "named_values": values, "question": self.question}

    def for_code(self, planned: Collection[str], examples: str) -> dict[str, str]:
        columns = {(table.name, own.name): own for table in self._shown.values() for own in table.columns}
        named = {own[:2] for own in self.mentions}
        scores = {
            place: self._scores.get(place, 0) + (self.name(own.name) in planned) + (place in named) / 2
            for place, own in columns.items()
        }
        best = sorted(scores, key=lambda place: -scores[place])[: max(LIKELY_COLUMNS, len(planned))]
        likely = [own for place, own in columns.items() if place in best and scores[place] >= 0.5]
        shown = self.writable(examples) if self._is_small else self._shown
        order = [own for table in self.writable(examples).values() for own in table.columns if own.derived == ""]
        return self.for_plan() | {
            "tables": outline.described(shown, self.name, self._is_small),
            "likely_columns": outline.detailed(likely * (not self._is_small) + order, self.name),
        }

    def similar(self, wanted: AnswerType | None, count: int = EXAMPLES) -> list[Example]:
        return similar_examples(self.question, wanted, self.runner.engine, self._subject, count)

    def examples(self, wanted: AnswerType | None, solved: Sequence[Solved]) -> str:
        """Those on other tables, and then those that were solved on these."""
        engine = self.runner.engine
        pairs = [(own.question, own.code[engine]) for own in self.similar(wanted, max(EXAMPLES - len(solved), 1))]
        pairs += [(own.question, self.runner.as_written(own.code[engine])) for own in reversed(solved)]
        return "\n".join(f"- {question}\n  {code}" for question, code in pairs)

    def writable(self, examples: str) -> Catalog:
        """The columns that a query may name."""
        return self.catalog if "row_no" in examples else self._shown

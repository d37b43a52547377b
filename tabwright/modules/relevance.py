"""Ask a small model which column a word means, where neither spelling nor embedding tells."""

from collections.abc import Sequence
from dataclasses import replace

import dspy

from tabwright.core.catalog import Catalog
from tabwright.core.threads import in_parallel
from tabwright.modules.predictors import predictor, sureness
from tabwright.modules.shapes import choice
from tabwright.questions.terms import plain_name

MOST_PHRASES, MOST_COLUMNS = 3, 120
SURE = 0.4
_EXAMPLES = {"birthday": "dob", "colour": "none", "cost": "preis", "speed": "none"}


class NameColumn(dspy.Signature):
    """Name the column that holds what is wanted, or none."""

    columns: str = dspy.InputField()
    wanted: str = dspy.InputField()
    column: str = dspy.OutputField()


class RelevantColumns(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        demos = [dspy.Example(columns="nm, dob, qty, preis", wanted=w, column=c) for w, c in _EXAMPLES.items()]
        self.name = predictor(NameColumn, demos)

    def forward(self, phrases: Sequence[str], catalog: Catalog) -> dspy.Prediction:
        """The catalog, with each phrase in the description of its column."""
        every = (plain_name(column.name) for table in catalog.values() for column in table.columns)
        names = list(dict.fromkeys(every))[:MOST_COLUMNS]

        def column_of(phrase: str) -> tuple[str, object]:
            reply = self.name(columns=", ".join(names), wanted=phrase, config=choice([*names, "none"]))
            return phrase, reply.column if sureness(reply) >= SURE else None

        found = in_parallel(column_of, phrases[:MOST_PHRASES])
        described = {}
        for name, table in catalog.items():
            columns = []
            for column in table.columns:
                meant = [phrase for phrase, chosen in found if chosen == plain_name(column.name)]
                columns.append(replace(column, description=" ".join([*meant, column.description]).strip()))
            described[name] = replace(table, columns=tuple(columns))
        return dspy.Prediction(catalog=described)

"""Ask a small model which named things a text is about, and in which form the schema wants their names."""

from typing import Any

import dspy

from tabwright.checks.source import Source
from tabwright.core.document import Span
from tabwright.core.errors import DocumentError, MalformedReplyError
from tabwright.core.threads import in_parallel
from tabwright.modules import examples, shapes
from tabwright.modules.entities import Entity
from tabwright.modules.predictors import predictor, sureness

FEW_NAMES = 12
VOTERS = 2
# It leans to the longer form whatever the field says, so less than near certainty is a vote for the shorter.
SURE_OF_FULL_NAME = 0.9


class ListNames(dspy.Signature):
    """List the names that the text gives for each kind of thing. Copy each name once, as the text writes it."""

    kinds: str = dspy.InputField()
    text: str = dspy.InputField()
    names: Any = dspy.OutputField()


class ChooseForm(dspy.Signature):
    """Answer with the form of the name that the field asks for."""

    field: str = dspy.InputField()
    forms: str = dspy.InputField()
    name: Any = dspy.OutputField()


class Naming(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.list_names = predictor(ListNames, examples.NAMES)
        self.choose_form = predictor(ChooseForm, examples.FORMS)

    def forward(self, source: Source, kinds: dict[str, str], passage: list[Span]) -> dspy.Prediction:
        """`kinds` maps each kind of thing to a description of its name; `names` are pairs of kind and name."""
        text = source.show(passage)
        # A small model may repeat itself to the end of any bound, so it gets a wide one only if it needs it.
        names = self._listed(kinds, text, FEW_NAMES)
        if any(len(set(listed)) == FEW_NAMES for listed in names.values()):
            names = self._listed(kinds, text, len(text) // 12 + FEW_NAMES)
        return dspy.Prediction(names=[(kind, name) for kind in kinds for name in names[kind]])

    def shorten(self, source: Source, kind: str, description: str, entities: list[Entity]) -> None:
        """Rename things by the short form that the text also uses, if the description of the key asks for that."""
        shorter = [(entity, span) for entity in entities if entity.kind == kind and (span := _short_form(entity))]
        if not description or not shorter:
            return

        def vote(pair: tuple[Entity, Span]) -> float:
            forms = [pair[0].name, pair[1].of(source.text)]
            config = shapes.choice(forms)
            try:
                reply = self.choose_form(field=f"{kind}: {description}", forms=", ".join(forms), config=config)
            except DocumentError:
                return 1
            return 0 if reply.name == forms[1] else sureness(reply)

        if max(in_parallel(vote, shorter[:VOTERS])) < SURE_OF_FULL_NAME:
            for entity, span in shorter:
                entity.name, entity.named_at = span.of(source.text), [span]

    def _listed(self, kinds: dict[str, str], text: str, most: int) -> dict[str, list[str]]:
        listing = "\n".join(f"- {kind}: {note}" if note else f"- {kind}" for kind, note in kinds.items())
        shape = shapes.object_of(dict.fromkeys(kinds, shapes.list_of(shapes.TEXT, maxItems=most)))
        reply = self.list_names(kinds=listing, text=text, config={"shape": shape, "max_tokens": 60 + len(text)}).names
        if not isinstance(reply, dict) or not all(isinstance(reply.get(kind), list) for kind in kinds):
            raise MalformedReplyError("the model's reply is no list of names")
        return {kind: [claim.quote for name in reply[kind] if (claim := shapes.read_claim(name))] for kind in kinds}


def _short_form(entity: Entity) -> Span | None:
    others = (span for span in entity.mentions if span not in entity.named_at)
    return max(others, key=lambda span: span.length, default=None)

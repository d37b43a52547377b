"""Ask a small model which named things a text is about, and in which form the schema wants their names."""

import re
from contextlib import suppress
from typing import Any

import dspy

from tabwright.checks import cues
from tabwright.checks.names import bare_name, same_thing, unlisted_names
from tabwright.checks.source import Source
from tabwright.core.errors import DocumentError, MalformedReplyError
from tabwright.core.span import Span
from tabwright.core.threads import in_parallel
from tabwright.modules import examples, shapes
from tabwright.modules.entities import Entity
from tabwright.modules.predictors import predictor, sureness

FEW_NAMES = 12
OTHER = "other"
WHOLE, PART = "whole", "part"
# Less surely than this, a small model says "part" of any field.
SURE = 0.8
# It cannot tell which end of a name is meant.
_ASKS_FOR_START = re.compile(r"(?i)\b(first|given|fore)[ -]?name|\b(suffix|legal form)")

Name = tuple[str, str]
"""A kind, and the name of a thing of that kind."""


class ListNames(dspy.Signature):
    """List the names that the text gives for each kind of thing. Copy each name once, as the text writes it."""

    kinds: str = dspy.InputField()
    text: str = dspy.InputField()
    names: Any = dspy.OutputField()


class ChooseExtent(dspy.Signature):
    """Say whether the field asks for the whole name, or for a part of it with the rest left out."""

    field: str = dspy.InputField()
    extent: Any = dspy.OutputField()


class ChooseForm(dspy.Signature):
    """Answer with the form of the name that the field asks for."""

    field: str = dspy.InputField()
    forms: str = dspy.InputField()
    name: Any = dspy.OutputField()


class ChooseKind(dspy.Signature):
    """Say what kind of thing the name stands for."""

    text: str = dspy.InputField()
    question: str = dspy.InputField()
    kind: Any = dspy.OutputField()


class Naming(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.list_names = predictor(ListNames, examples.NAMES)
        self.choose_extent = predictor(ChooseExtent, examples.EXTENTS)
        self.choose_form = predictor(ChooseForm, examples.FORMS)
        self.choose_kind = predictor(ChooseKind, examples.SORTS)

    def forward(self, source: Source, kinds: dict[str, str], passage: list[Span]) -> dspy.Prediction:
        """`kinds` maps each kind of thing to a description of its name; `names` are pairs of kind and name."""
        text = source.show(passage)
        # A small model may repeat itself to the end of any bound, so it gets a wide one only if it needs it.
        names = self._listed(kinds, text, FEW_NAMES)
        if any(len(set(listed)) == FEW_NAMES for listed in names.values()):
            names = self._listed(kinds, text, len(text) // 12 + FEW_NAMES)
        found = [(kind, bare_name(source, name)) for kind in kinds for name in names[kind]]
        return dspy.Prediction(names=list(dict.fromkeys(found)))

    def sorted_out(self, source: Source, kinds: list[str], lists: list[list[Name]]) -> list[Name]:
        """Ask one by one about the names that the lists leave in doubt, or leave out."""
        everywhere = [Span(0, len(source.text))]
        listed = [pair for one_reply in lists for pair in one_reply]
        found = {name: source.find(name, everywhere) for name in {name for _, name in listed}}
        names = [(kind, name) for kind, name in listed if found[name]]
        doubtful = {name for _, name in names if len({kind for kind, other in names if same_thing(name, other)}) > 1}
        # With nothing to list under the first kind, a small model fills it with what belongs under another.
        first = [name for kind, name in names if kind == kinds[0] and len(kinds) > 1]
        doubtful |= {name for name in first if sum(same_thing(name, other) for other in first) == 1}
        places = {name: found[name][0] for _, name in names if name in doubtful}
        places |= unlisted_names(source, [name for _, name in names])

        def kind_of(name: str) -> str:
            text, options = cues.clause(source, places[name]).of(source.text), [*kinds, OTHER]
            question = f"What is {name}: {', '.join(kinds)} or {OTHER}?"
            try:
                return str(self.choose_kind(text=text, question=question, config=shapes.choice(options)).kind)
            except DocumentError:
                return OTHER

        asked = dict(zip(places, in_parallel(kind_of, places), strict=True))
        kept = [(kind, name) for kind, name in listed if asked.get(name) not in kinds]
        return kept + [(kind, name) for name, kind in asked.items() if kind in kinds]

    def shorten(self, source: Source, kind: str, description: str, entities: list[Entity]) -> None:
        """Rename things by a part of their name, if the description of the key asks for that."""
        field = f"{kind}: {description}"
        longer = [entity for entity in entities if entity.kind == kind and entity.named_at and " " in entity.name]
        if not description or not longer:
            return
        with suppress(DocumentError):
            # The question is about the schema alone, so every document of a run gets the same answer.
            reply = self.choose_extent(field=field, config=shapes.choice([WHOLE, PART]))
            if reply.extent != PART or sureness(reply) < SURE:
                return
            parts = in_parallel(lambda entity: self._part(source, field, entity), longer)
            for entity, span in zip(longer, parts, strict=True):
                if span:
                    entity.name, entity.named_at = span.of(source.text), [span]

    def _part(self, source: Source, field: str, entity: Entity) -> Span | None:
        wants_start = bool(_ASKS_FOR_START.search(field))
        if not wants_start and (shown := _short_form(source, entity)):
            return shown
        spans = [start if wants_start else end for start, end in _cuts(source, entity)]
        forms = {span.of(source.text): span for span in spans}
        if len(forms) < 2:
            return next(iter(spans), None)
        reply = self.choose_form(field=field, forms=", ".join(forms), config=shapes.choice(list(forms)))
        return forms.get(str(reply.name))

    def _listed(self, kinds: dict[str, str], text: str, most: int) -> dict[str, list[str]]:
        listing = "\n".join(f"- {kind}: {note}" if note else f"- {kind}" for kind, note in kinds.items())
        shape = shapes.object_of(dict.fromkeys(kinds, shapes.list_of(shapes.TEXT, maxItems=most)))
        reply = self.list_names(kinds=listing, text=text, config={"shape": shape, "max_tokens": 60 + len(text)}).names
        if not isinstance(reply, dict) or not all(isinstance(reply.get(kind), list) for kind in kinds):
            raise MalformedReplyError("the model's reply is no list of names")
        return {kind: [claim.quote for name in reply[kind] if (claim := shapes.read_claim(name))] for kind in kinds}


def _short_form(source: Source, entity: Entity) -> Span | None:
    """The end of the name, where the text shows that it comes apart by using its end or its beginning alone."""
    forms = []
    for span in (span for span in entity.mentions if span not in entity.named_at):
        full, part = entity.named_at[0], span.of(source.text)
        if full.of(source.text).startswith(f"{part} "):
            forms.append((0, Span(full.start + len(part) + 1, full.end)))
        else:
            forms.append((span.length, span))
    return max(forms)[1] if forms else None


def _cuts(source: Source, entity: Entity) -> list[tuple[Span, Span]]:
    """Each way to cut the name in two at a space."""
    full = entity.named_at[0]
    gaps = [full.start + at for at, char in enumerate(full.of(source.text)) if char == " "]
    return [(Span(full.start, gap), Span(gap + 1, full.end)) for gap in gaps]

"""All that the loop is given besides its documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tabwright.core.conventions import Conventions
from tabwright.core.schema import Schema
from tabwright.grounding.record import Extractor, Record
from tabwright.memory.recall import Recall
from tabwright.tools.resources import Resources


@dataclass(frozen=True)
class Setup:
    """The schema of one run, and the extractors, memory and tools with which its documents are read."""

    schema: Schema
    conventions: Conventions = field(default_factory=Conventions)
    learned: Sequence[Extractor] = ()
    """The extractors that need no model. They go first."""
    first_reader: Extractor | None = None
    """The extractor that reads in the model's place, such as a module of the user's."""
    stronger: Sequence[Extractor] = ()
    """The extractors that get what the model could not read."""
    tell_modes: Callable[[], Schema] | None = None
    """A function that returns the schema with each column's mode. It may call the model, so it runs only if needed."""
    recall: Recall | None = None
    resources_of: Callable[[Record], Resources] = lambda record: Resources(record.indexed.document.layout)

    def schema_with_modes(self) -> Schema:
        return self.tell_modes() if self.tell_modes else self.schema

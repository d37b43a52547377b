"""What a model can do. Modules read these numbers, and never ask which model runs."""

from dataclasses import dataclass, replace
from typing import Literal

Strategy = Literal["auto", "narrow", "whole"]
EXAMPLE_CHARACTERS_PER_TEN_TOKENS, PASSAGE_CHARACTERS_PER_TEN_TOKENS = 9, 15
"""How much of a model's context the examples and the passage may fill."""
MOST_EXAMPLE_CHARACTERS = 12_000
NARROW_PASSAGE_SIZE, WHOLE_PASSAGE_SIZE, ROWLESS_PASSAGE_SIZE = 4000, 24_000, 12_000
NARROW_FIELDS, WHOLE_FIELDS = 24, 200


@dataclass(frozen=True)
class ModelProfile:
    """The limits and abilities of one model, and the thresholds that suit it."""

    context_tokens: int = 32_000
    reply_tokens: int = 8_000
    passage_size: int = 24_000
    """The most characters of a document that one call reads."""
    rowless_passage_size: int = 0
    """The most that one call reads for a schema with no table of rows, if that is more, as its reply stays short."""
    fields_per_call: int = 200
    schemas: bool = True
    """Whether a reply can be held to a JSON Schema."""
    spans: bool = False
    """Whether a value can be held to a span of the document while it is decoded."""
    tools: bool = False
    """Whether the server has native tool calls."""
    images: bool = False
    logprobs: bool = False
    steps: bool = True
    """Whether a query is planned in steps of the model's own words."""
    sorts: bool = True
    """Whether it chooses well among kinds of document. If not, the nearest by meaning is taken."""
    votes: int = 1
    """The most programs that are written for a question. Several cost little where they share one reading."""
    null_above: float = 0.5
    """A value is not stated where the model's probability of null is above this."""
    unstated_below: float = 0.3
    """A model that is held to the text gives words so little probability when the value that it meant is not there."""
    doubt_below: float = 0.55
    """A value or a null that the model gives less probability than this goes to the critique."""

    @property
    def example_room(self) -> int:
        """The most characters that the examples in one prompt may take."""
        return min(self.context_tokens * EXAMPLE_CHARACTERS_PER_TEN_TOKENS // 10, MOST_EXAMPLE_CHARACTERS)

    def preset(self, strategy: Strategy) -> "ModelProfile":
        """Return the profile with the sizes of a strategy.

        `narrow` gives a call little to read and to fill, as suits a small model; `whole` gives it as much as fits.
        """
        if strategy == "auto":
            return self
        fits = self.context_tokens * PASSAGE_CHARACTERS_PER_TEN_TOKENS // 10
        if strategy == "narrow":
            size, fields = NARROW_PASSAGE_SIZE, NARROW_FIELDS
        else:
            size, fields = min(fits, WHOLE_PASSAGE_SIZE), WHOLE_FIELDS
        sizes = replace(
            self, passage_size=size, rowless_passage_size=min(fits, ROWLESS_PASSAGE_SIZE), fields_per_call=fields
        )
        return replace(sizes, steps=strategy == "whole")

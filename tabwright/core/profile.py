"""What a model can do. Modules read these numbers, and never ask which model runs."""

from dataclasses import dataclass, replace
from typing import Literal

Strategy = Literal["auto", "narrow", "whole"]
EXAMPLE_CHARACTERS_PER_TEN_TOKENS, PASSAGE_CHARACTERS_PER_TEN_TOKENS = 9, 15
"""How much of a model's context the examples and the passage may fill."""
MOST_EXAMPLE_CHARACTERS = 12_000
NARROW_PASSAGE_SIZE, WHOLE_PASSAGE_SIZE, ROWLESS_PASSAGE_SIZE = 4000, 24_000, 12_000
NARROW_FIELDS, WHOLE_FIELDS = 24, 200
NARROW_FIGURES = 7
NARROW_UNSEARCHED_SIZE = 40_000
"""The characters that a small model reads in about three minutes on two cores."""
LONGEST_READING_REPLY = 16_000
"""The most tokens of one reading's reply. A longer one may outlast the request's time."""
TOKENS_BESIDE_TEXT = 10_000
"""The room for a prompt's instructions, examples and fields."""
CHARACTERS_PER_TOKEN = 3
"""Text that is dense with figures has about so many. Prose has more."""


@dataclass(frozen=True)
class ModelProfile:
    """The limits and abilities of one model, and the thresholds that suit it."""

    context_tokens: int = 32_000
    reply_tokens: int = 8_000
    passage_size: int = 24_000
    """The most characters of a document that one call reads."""
    rowless_passage_size: int = 0
    """The most that one call reads for a schema with no table of rows, if that is more, as its reply stays short."""
    whole_size: int = 0
    """A document of up to so many characters is read in one piece, if that is more than a passage."""
    unsearched_size: int | None = None
    """Of a document that would take more characters of reading than this, only the likely sections are read."""
    fields_per_call: int = 200
    figures_per_row: int | None = None
    """A named row with more numeric fields than this is read figure by figure."""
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
        is_narrow = strategy == "narrow"
        return replace(
            self,
            passage_size=NARROW_PASSAGE_SIZE if is_narrow else min(fits, WHOLE_PASSAGE_SIZE),
            rowless_passage_size=min(fits, ROWLESS_PASSAGE_SIZE),
            whole_size=0 if is_narrow else whole_size_of(self.context_tokens, self.reply_tokens),
            fields_per_call=NARROW_FIELDS if is_narrow else WHOLE_FIELDS,
            unsearched_size=NARROW_UNSEARCHED_SIZE if is_narrow else None,
            figures_per_row=NARROW_FIGURES if is_narrow else None,
            steps=not is_narrow,
        )


def whole_size_of(context_tokens: int, reply_tokens: int) -> int:
    """Return the characters of a document that fit a context beside the rest of a prompt and the reply."""
    return max(context_tokens - min(reply_tokens, LONGEST_READING_REPLY) - TOKENS_BESIDE_TEXT, 0) * CHARACTERS_PER_TOKEN

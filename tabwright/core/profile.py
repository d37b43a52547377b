"""What a model can do. Modules read these numbers, and never ask which model runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelProfile:
    context_tokens: int = 32_000
    reply_tokens: int = 8_000
    passage_size: int = 24_000
    """The most characters of a document that one call reads."""
    fields_per_call: int = 200
    schemas: bool = True
    """Whether a reply can be held to a JSON Schema."""
    spans: bool = False
    """Whether a value can be held to a span of the document while it is decoded."""
    tools: bool = False
    """Whether the server has native tool calls."""
    images: bool = False
    logprobs: bool = False

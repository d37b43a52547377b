"""What a run has spent."""

from dataclasses import dataclass


@dataclass
class Usage:
    """The count of model calls, with their tokens and cost."""

    model_calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float | None = 0.0
    """The cost in US dollars. It is None once a call had no known price."""
    cached_tokens: int = 0
    """Those of the prompt tokens that the provider read from its cache."""

    def add(self, other: "Usage") -> None:
        self.model_calls += other.model_calls
        self.prompt_tokens += other.prompt_tokens
        self.reply_tokens += other.reply_tokens
        self.cached_tokens += other.cached_tokens
        self.cost = None if self.cost is None or other.cost is None else self.cost + other.cost

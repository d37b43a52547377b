"""What a run has spent."""

from dataclasses import dataclass


@dataclass
class Usage:
    model_calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars; None once a call had no known price."""
    cached_tokens: int = 0
    """Those of the prompt tokens that the provider read from its cache."""

    def add(self, other: "Usage") -> None:
        self.model_calls += other.model_calls
        self.prompt_tokens += other.prompt_tokens
        self.reply_tokens += other.reply_tokens
        self.cached_tokens += other.cached_tokens
        self.cost = None if self.cost is None or other.cost is None else self.cost + other.cost

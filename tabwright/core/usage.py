"""What a run has spent."""

from dataclasses import dataclass


@dataclass
class Usage:
    model_calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars; None once a call had no known price."""

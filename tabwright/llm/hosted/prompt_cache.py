"""Mark the end of the fixed part of a prompt, for providers that cache only up to a mark."""

import json
from dataclasses import replace
from itertools import takewhile

from dspy import lm15

LEAST_CHARACTERS = 2000
"""Providers cache no prefix under about 500 tokens, so there is no gain in splitting a message for a shorter one."""
KINDS_REMEMBERED = 256


class CacheMarks:
    """What a run's prompts have shown of their fixed parts.

    The fixed part is what all requests so far with the same instructions and reply schema began with. Writing to a
    cache costs extra, so the mark must never come after a document's text, or examples chosen for it.
    """

    def __init__(self) -> None:
        self._shared: dict[str, list[str]] = {}

    def marked(self, request: lm15.Request) -> lm15.Request:
        """Return the request with a mark after its fixed part. A message is split in two if the part ends within it."""
        kind = json.dumps([request.system, request.config.response_format])
        texts = ["\n".join(part.text for part in message.parts if part.type == "text") for message in request.messages]
        earlier = self._shared.get(kind)
        shared = _common(earlier or texts, texts)
        if earlier or len(self._shared) < KINDS_REMEMBERED:
            self._shared[kind] = shared
        # One document alone does not show what is fixed.
        if not earlier or shared == texts or len(request.system or "") + sum(map(len, shared)) < LEAST_CHARACTERS:
            return _with_cache(request, prefix="stable")
        last = len(shared) - 1
        message, head = request.messages[last], shared[last]
        if head != texts[last] and head.strip() and message.role == "user":
            rest = [lm15.TextPart(texts[last][len(head) :]), *(part for part in message.parts if part.type != "text")]
            halves = (lm15.Message.user(head), lm15.Message.user(rest))
            request = replace(request, messages=(*request.messages[:last], *halves, *request.messages[last + 1 :]))
        elif head != texts[last]:
            last -= 1
        return _with_cache(request, prefix_until_index=last) if last >= 0 else _with_cache(request, prefix="stable")


def _common(earlier: list[str], texts: list[str]) -> list[str]:
    """Return the messages that both begin with, and the shared whole lines of the first in which they differ."""
    shared: list[str] = []
    for before, now in zip(earlier, texts, strict=False):
        if before != now:
            pairs = zip(before.splitlines(keepends=True), now.rstrip().splitlines(keepends=True)[:-1], strict=False)
            return [*shared, "".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))]
        shared.append(before)
    return shared


def _with_cache(request: lm15.Request, **mark: str | int) -> lm15.Request:
    return replace(request, config=replace(request.config, cache=lm15.CacheConfig(**mark)))

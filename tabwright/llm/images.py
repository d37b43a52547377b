"""Show a model images beside a signature's text. They stay out of traces, and so out of saved programs."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from dspy import lm15

_attached: ContextVar[tuple[bytes, ...]] = ContextVar("attached", default=())


@contextmanager
def attached(pngs: Sequence[bytes]) -> Iterator[None]:
    """Have the calls made within this context show these images after their text, if the model takes images."""
    token = _attached.set(tuple(pngs))
    try:
        yield
    finally:
        _attached.reset(token)


def with_attached(request: lm15.Request) -> lm15.Request:
    """Return the request with the attached images in its last message, or the request itself if there are none."""
    if not (pngs := _attached.get()):
        return request
    *earlier, last = request.messages
    return replace(request, messages=(*earlier, lm15.Message.user([*last.parts, *map(image_part, pngs)])))


def image_part(png: bytes) -> lm15.ImagePart:
    return lm15.ImagePart(data=base64.b64encode(png).decode())

"""Find out with a few tiny calls what a model can do, and keep it for later runs."""

import io
import json
from contextlib import closing
from dataclasses import asdict
from typing import Any

from dspy import lm15

from tabwright.core.errors import DocumentError, TabwrightError
from tabwright.core.settings import Settings
from tabwright.llm.embedded.weights import Notify
from tabwright.llm.gateway import Gateway, open_gateway
from tabwright.llm.hosted.engine import PROBE, HostedEngine, is_hosted
from tabwright.llm.images import image_part

WORD = "heron"
"""The word of the trial schema. No prompt has it, so only a model that is held to the schema replies with it."""
SMALL_CONTEXT = 8000
_WORD = {"type": "object", "properties": {"word": {"type": "string", "enum": [WORD]}}, "required": ["word"]}
PROBE_REPLY_TOKENS = 64
SQUARE_PIXELS = 64


def check_model(settings: Settings, notify: Notify) -> dict[str, Any]:
    """Check a model, and return its profile, what the check spent, and `advice` on the settings."""
    engine = HostedEngine(settings, notify) if is_hosted(settings) else None
    with closing(Gateway(engine, settings) if engine else open_gateway(settings, notify)) as gateway:
        if engine:
            engine.capabilities.forget()
        try:
            gateway.complete(_asking(PROBE, max_tokens=PROBE_REPLY_TOKENS))
        except DocumentError as error:
            if not gateway.usage.model_calls:
                raise TabwrightError(f"Model {settings.model} cannot be used: {error}") from error
        if engine:
            _probe(engine, gateway)
        advice = _advice(engine, gateway, settings) if engine else []
        spent = {"model_calls": gateway.usage.model_calls, "cost": gateway.usage.cost}
        return {"model": settings.model, **asdict(gateway.profile), **spent, "advice": advice}


def _probe(engine: HostedEngine, gateway: Gateway) -> None:
    """Try a reply schema, a tool call and a picture on the model, and record which of them work."""

    def reply(request: lm15.Request) -> str:
        try:
            return str(gateway.complete(request).text)
        except DocumentError:
            return ""

    found, form = engine.capabilities.found, {"type": "json_schema", "name": "reply", "schema": _WORD}
    if gateway.profile.schemas:
        held = WORD in reply(_asking('Reply with JSON only: {"word": ...}', response_format=form))
        found("schemas", held and gateway.profile.schemas)
    found("tools", True)
    tool = lm15.FunctionTool("ring", "Ring the bell.", {"type": "object", "properties": {}})
    called = reply(_asking("Ring the bell.", tools=(tool,))) == json.dumps({"tool": tool.name, "arguments": {}})
    found("tools", called and gateway.profile.tools)
    seen = reply(_asking([image_part(_square("green")), lm15.TextPart("Name this picture's colour in one word.")]))
    found("images", "green" in seen.lower())


def _asking(content: Any, tools: tuple[lm15.FunctionTool, ...] = (), **options: Any) -> lm15.Request:
    return lm15.Request("tabwright", (lm15.Message.user(content),), tools=tools, config=lm15.Config(**options))


def _square(colour: str) -> bytes:
    from PIL import Image

    Image.new("RGB", (SQUARE_PIXELS, SQUARE_PIXELS), colour).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _advice(engine: HostedEngine, gateway: Gateway, settings: Settings) -> list[str]:
    profile, is_known = gateway.profile, settings.context_tokens or "max_input_tokens" in engine.client.facts
    larger = "raise context_tokens" if engine.client.protocol == "ollama" else "start the server with a larger one"
    advice = {
        "The server does not give its context size, so it is assumed: set context_tokens.": not is_known,
        f"With so small a context, documents are read in many parts: {larger}.": profile.context_tokens < SMALL_CONTEXT,
        "Replies cannot be held to a schema, so a weak model will often fail: use a server with structured output.": (
            not profile.schemas
        ),
        "To have doubtful places on scans looked at, set vision_model.": not (profile.images or settings.vision_model),
        "The price is unknown: for costs and --max-cost, set prompt_price and reply_price.": gateway.usage.cost is None,
    }
    return [sentence for sentence, applies in advice.items() if applies]

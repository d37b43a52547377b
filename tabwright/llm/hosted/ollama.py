"""Ollama's own protocol. Its OpenAI-compatible one can neither set the context nor report a prompt that it cut."""

import re
from typing import Any

from dspy import lm15

from tabwright.llm.hosted.providers import Endpoint
from tabwright.llm.hosted.transport import TIMEOUT_SECONDS, Transport

CONTEXT_TOKENS = 16_384
"""The context to use if neither the model nor the user sets one. A full one can take more memory than the weights."""


class OllamaClient:
    """A client for a model on an Ollama server. Its constructor asks the server about the model."""

    def __init__(
        self, route: Endpoint, transport: Transport, context_tokens: int | None, temperature: float | None = None
    ) -> None:
        self.provider, self.protocol, self.model = "ollama", "ollama", route.model
        self._url, self._key = (route.address or "").rstrip("/").removesuffix("/v1"), route.key
        self._transport, self._temperature = transport, temperature
        shown = transport.json(f"{self._url}/api/show", self._key, {"model": self.model})
        trained = [size for name, size in shown.get("model_info", {}).items() if name.endswith(".context_length")]
        configured = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters", ""), re.MULTILINE)
        self._context = min([context_tokens or (int(configured[1]) if configured else CONTEXT_TOKENS), *trained[:1]])
        self.facts: dict[str, Any] = {
            "max_input_tokens": self._context,
            "supports_function_calling": "tools" in shown.get("capabilities", ()),
            "supports_vision": "vision" in shown.get("capabilities", ()),
        }

    def complete(self, request: lm15.Request) -> lm15.Response:
        reply = self._transport.json(f"{self._url}/api/chat", self._key, self._body(request), TIMEOUT_SECONDS)
        if "message" not in reply:
            raise lm15.ServerError(str(reply.get("error", "the server's reply has no message")))
        usage = lm15.Usage(input_tokens=reply.get("prompt_eval_count"), output_tokens=reply.get("eval_count"))
        if (usage.input_tokens or 0) >= self._context:  # An older Ollama ignores `truncate`.
            raise lm15.ContextLengthError("Ollama cut the prompt")
        calls = [call["function"] for call in reply["message"].get("tool_calls") or ()]
        parts = [lm15.ToolCallPart("call", call["name"], call.get("arguments") or {}) for call in calls]
        tokens = [
            lm15.TokenLogprob(token["token"], min(token["logprob"], 0.0)) for token in reply.get("logprobs") or ()
        ]
        return lm15.Response(
            id=None,
            model=self.model,
            message=lm15.Message.assistant(parts or reply["message"].get("content") or " "),
            finish_reason="length" if reply.get("done_reason") == "length" else "stop",
            usage=usage,
            logprobs=tuple(tokens) or None,
        )

    def close(self) -> None:
        self._transport.close()

    def _body(self, request: lm15.Request) -> dict[str, Any]:
        config = request.config
        messages: list[dict[str, Any]] = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            text = "\n".join(part.text for part in message.parts if part.type == "text")
            images = [part.data for part in message.parts if part.type == "image"]
            messages.append({"role": message.role, "content": text} | ({"images": images} if images else {}))
        functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
        options = {"num_ctx": self._context, "num_predict": self._context // 2}
        temperature = config.temperature if self._temperature is None else self._temperature
        optional = {
            "format": (config.response_format or {}).get("schema"),
            "tools": [{"type": "function", "function": function} for function in functions],
            "logprobs": config.logprobs is not None,
            "options": options | ({} if temperature is None else {"temperature": temperature}),
        }
        body = {"model": self.model, "messages": messages, "stream": False, "truncate": False, "shift": False}
        return body | {name: value for name, value in optional.items() if value}

"""An OpenAI-compatible server on loopback, for the benchmarks' stand-in models and for the peers."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Complete = Callable[[dict[str, Any]], dict[str, Any]]


def served_by(engine: Any) -> Complete:
    """Return a function that replies with Tabwright's own runtime, with its batching, prefix cache and grammar."""
    from dspy import lm15

    def complete(request: dict[str, Any]) -> dict[str, Any]:
        most = request.get("max_tokens") or request.get("max_completion_tokens")
        asked = {"model": "model", "messages": request["messages"], "max_tokens": most or 1024}
        asked |= {name: request[name] for name in ("response_format",) if request.get(name)}
        reply, _ = engine.complete(lm15.request_from_openai_chat(asked))
        used = reply.usage.input_tokens, reply.usage.output_tokens
        return completion(reply.text, *used, reply.finish_reason == "length")

    return complete


def completion(text: str, prompt_tokens: int, reply_tokens: int, cut_off: bool = False) -> dict[str, Any]:
    message, total = {"role": "assistant", "content": text}, prompt_tokens + reply_tokens
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "model",
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if cut_off else "stop"}],
        "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": reply_tokens, "total_tokens": total},
    }


def serve(complete: Complete) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.send(complete(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

        def send(self, value: Any) -> None:
            body = json.dumps(value).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 512
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server

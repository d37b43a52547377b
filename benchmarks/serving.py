"""Serve the default model on loopback for the peers, and count its tokens. Prints the URL, and ends with its input.

python benchmarks/serving.py [GGUF_FILE]

A GGUF file of the model is served by llama.cpp. Without one, Tabwright's own runtime serves.
"""

import json
import sys
import threading
import urllib.request
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from tabwright.core.settings import DEFAULT_MODEL, load_settings

SLOTS = 4
Complete = Callable[[dict[str, Any]], dict[str, Any]]


def llama_cpp(file: Path) -> Complete:
    import xllamacpp

    options = xllamacpp.CommonParams()
    options.model.path, options.hostnames, options.port = str(file), ["127.0.0.1"], 0
    options.n_ctx, options.n_parallel = 2560 * SLOTS, SLOTS
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = 2
    server = xllamacpp.Server(options)

    def complete(request: dict[str, Any]) -> dict[str, Any]:
        url, headers = f"{server.listening_address}/v1/chat/completions", {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(request).encode(), headers)) as reply:
            return json.load(reply)

    return complete


def runtime() -> Complete:
    """Tabwright's own, with its batching, prefix cache and grammar."""
    from dspy import lm15

    from tabwright.llm.embedded import open_embedded

    engine = open_embedded(load_settings(model=DEFAULT_MODEL), lambda message: None)

    def complete(request: dict[str, Any]) -> dict[str, Any]:
        most = request.get("max_tokens") or request.get("max_completion_tokens")
        asked = {"model": "model", "messages": request["messages"], "max_tokens": most or 1024}
        asked |= {name: request[name] for name in ("response_format",) if request.get(name)}
        reply, _ = engine.complete(lm15.request_from_openai_chat(asked))
        return completion(
            reply.text, reply.usage.input_tokens, reply.usage.output_tokens, reply.finish_reason == "length"
        )

    complete({"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1})  # Loaded before the clock starts.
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
    """A GET gives the tokens so far."""
    counts: Counter[str] = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply = complete(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            counts.update(
                model_calls=1,
                prompt_tokens=reply["usage"]["prompt_tokens"],
                reply_tokens=reply["usage"]["completion_tokens"],
            )
            self.send(reply)

        def do_GET(self) -> None:
            self.send(counts)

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


if __name__ == "__main__":
    serving = serve(llama_cpp(Path(sys.argv[1])) if sys.argv[1:] else runtime())
    print(f"http://127.0.0.1:{serving.server_port}/v1", flush=True)
    sys.stdin.read()

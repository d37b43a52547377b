"""Run one DocETL map against an OpenAI-compatible server, for side-by-side benchmarks.

Needs its own venv: pip install docetl==0.3.0 litellm==1.114.2
Writes one {"id", "record"} line per input, in input order. Each field is a string
or null. A document that DocETL drops gets an all-null record and an "error" key.
The cache starts empty on every run, unless --cache-dir is given.
This is DocETL without its optimizer (MOAR): say so beside any number.
"""

import argparse
import json
import os
import sys
import tempfile
import time


def read_jsonl(path):
    with open(path, encoding="utf-8") as f:
        return [json.loads(line) for line in f if line.strip()]


def run_docetl(a, docs, fields, examples, home):
    # These are read at import time.
    os.environ.update(
        DOCETL_HOME_DIR=home,
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        OPENAI_AGENTS_DISABLE_TRACING="1",
        PYTHON_DOTENV_DISABLED="1",
        HF_HUB_OFFLINE="1",
        OPENAI_API_KEY=os.environ.get("PEER_API_KEY", "local"),
    )
    import litellm

    # DocETL counts tokens with tiktoken, which would download its vocabulary and, offline,
    # fail every document. LiteLLM ships a copy.
    os.environ["TIKTOKEN_CACHE_DIR"] = os.path.join(litellm.__path__[0], "litellm_core_utils", "tokenizers")
    from docetl.runner import DSLRunner

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    model = f"openai/{a.model}"
    # DocETL cuts the middle out of prompts longer than this (32,768 for unknown models).
    litellm.register_model(
        {
            model: {
                "litellm_provider": "openai",
                "mode": "chat",
                "max_input_tokens": a.context_tokens,
                "input_cost_per_token": 0,
                "output_cost_per_token": 0,
            }
        }
    )

    task = (
        f"Extract these fields from the document: {', '.join(fields)}. Copy each value exactly "
        f"as written. Use an empty string for a field the document does not state.\n{a.notes}\n"
    )
    for e in examples:
        answer = {f: "" if e["record"].get(f) is None else str(e["record"][f]) for f in fields}
        task += f"\nExample document:\n{e['text']}\nExample answer:\n{json.dumps(answer, ensure_ascii=False)}\n"
    # Task and text travel as data, so braces in them never reach the template engine;
    # the peer_ prefix keeps fields named "id" or "text" from overwriting the input.
    rows = [{"peer_row": i, "peer_task": task, "peer_text": d["text"]} for i, d in enumerate(docs)]
    op = {
        "name": "extract",
        "type": "map",
        "prompt": "{{ input.peer_task }}\nDocument:\n{{ input.peer_text }}",
        "output": {"schema": dict.fromkeys(fields, "str"), "mode": a.mode},
        "skip_on_error": True,  # otherwise one bad document ends the run
        "timeout": a.timeout,
        "litellm_completion_kwargs": {"temperature": 0, "max_tokens": a.max_tokens},
    }
    if a.gleaning:
        op["gleaning"] = {
            "num_rounds": a.gleaning,
            "validation_prompt": "Check that each value is in the document and that no stated field is missing.",
        }
    config = {
        "default_model": model,
        "default_lm_api_base": a.base_url,
        "datasets": {"docs": {"type": "memory", "path": rows}},
        "operations": [op],
        "pipeline": {
            "steps": [{"name": "main", "input": "docs", "operations": ["extract"]}],
            "output": {"type": "file", "path": os.path.join(home, "unused.json")},
        },
    }
    start = time.time()
    results, _ = DSLRunner(config, max_threads=a.workers).run()
    return {r["peer_row"]: r for r in results}, time.time() - start


def main():
    p = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    p.add_argument("--base-url", required=True, help="for example http://127.0.0.1:8000/v1")
    p.add_argument("--model", required=True, help="the name the server knows, with no provider prefix")
    p.add_argument("--input", required=True, help='JSONL of {"id","text"}')
    p.add_argument("--fields", required=True, help="comma list")
    p.add_argument("--notes", default="", help="what the fields mean, and their allowed values")
    p.add_argument("--examples", help='JSONL of {"text","record"}')
    p.add_argument("--out", required=True)
    p.add_argument("--workers", type=int, default=8, help="requests in flight")
    p.add_argument("--max-tokens", type=int, default=1024)
    p.add_argument("--context-tokens", type=int, default=32768)
    p.add_argument("--timeout", type=int, default=600, help="seconds per request")
    p.add_argument(
        "--mode",
        choices=["structured_output", "tools"],
        default="structured_output",
        help="DocETL's own default is tools, which needs a server that parses tool calls",
    )
    p.add_argument("--gleaning", type=int, default=0, help="rounds of DocETL's self-check (needs tool calls)")
    p.add_argument("--cache-dir")
    a = p.parse_args()

    fields = [f.strip() for f in a.fields.split(",") if f.strip()]
    docs = read_jsonl(a.input)
    examples = read_jsonl(a.examples) if a.examples else []
    with tempfile.TemporaryDirectory(prefix="peer_docetl_") as tmp:
        got, seconds = run_docetl(a, docs, fields, examples, a.cache_dir or tmp) if docs else ({}, 0)
    with open(a.out, "w", encoding="utf-8") as out:
        for i, doc in enumerate(docs):
            values = {f: got.get(i, {}).get(f) for f in fields}
            row = {"id": doc["id"], "record": {f: None if v in (None, "") else str(v) for f, v in values.items()}}
            if i not in got:
                row["error"] = "dropped by DocETL"
            print(json.dumps(row, ensure_ascii=False), file=out)
    print(
        json.dumps({"docs": len(docs), "errors": len(docs) - len(got), "seconds": round(seconds, 2)}), file=sys.stderr
    )
    return 1 if docs and not got else 0


if __name__ == "__main__":
    sys.exit(main())

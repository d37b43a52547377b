"""Run LangExtract against an OpenAI-compatible server, for side-by-side benchmarks.

Needs its own venv: pip install "langextract[openai]==1.7.1"
Writes one {"id", "record"} line per input, in input order. Each field is a string
or null. Extra keys: "spans" (field -> [start, end] or null), and "error" on failure.
LangExtract returns mentions, not records; per field we keep the first mention that
it located in the text, else the first mention (unless --grounded-only).
"""

import argparse
import json
import os
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

os.environ.setdefault("PYTHON_DOTENV_DISABLED", "1")

import langextract as lx


def read_jsonl(path):
    with open(path, encoding="utf-8") as f:
        return [json.loads(line) for line in f if line.strip()]


def to_example(row, fields):
    """Return a labelled text as an example for LangExtract, which wants values verbatim and in reading order."""
    text, pairs = row["text"], []
    for field in fields:
        value = row["record"].get(field)
        if value is None or value == "":
            continue
        value = str(value)
        if value not in text:
            print(f"note: example value of {field!r} is not verbatim in its text", file=sys.stderr)
        pairs.append((text.find(value) if value in text else len(text), field, value))
    mentions = [lx.data.Extraction(extraction_class=f, extraction_text=v) for _, f, v in sorted(pairs)]
    return lx.data.ExampleData(text=text, extractions=mentions)


def main():
    p = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    p.add_argument("--base-url", required=True, help="for example http://127.0.0.1:8000/v1")
    p.add_argument("--model", required=True)
    p.add_argument("--input", required=True, help='JSONL of {"id","text"}')
    p.add_argument("--fields", required=True, help="comma list")
    p.add_argument("--notes", default="", help="what the fields mean, and their allowed values")
    p.add_argument("--examples", help='JSONL of {"text","record"}')
    p.add_argument("--out", required=True)
    p.add_argument("--workers", type=int, default=8, help="requests in flight")
    p.add_argument("--max-tokens", type=int, default=1024)
    p.add_argument("--chunk-chars", type=int, default=8000, help="LangExtract's own default is 1000")
    p.add_argument("--passes", type=int, default=1)
    p.add_argument("--no-schema", action="store_true", help="send json_object, not json_schema")
    p.add_argument("--grounded-only", action="store_true", help="drop values with no span")
    a = p.parse_args()

    fields = [f.strip() for f in a.fields.split(",") if f.strip()]
    docs = read_jsonl(a.input)
    examples = [to_example(r, fields) for r in read_jsonl(a.examples)] if a.examples else []
    if a.no_schema and not examples:
        p.error("--no-schema needs --examples")
    # A schema derived from examples forbids any field they lack, so spell it out then.
    schema = None
    if not a.no_schema and set(fields) - {m.extraction_class for e in examples for m in e.extractions}:
        schema = lx.schema.extractions_schema(*[lx.schema.extraction_item_schema(f) for f in fields])
    # Name the provider: otherwise LangExtract guesses it from the model's name.
    config = lx.factory.ModelConfig(
        model_id=a.model,
        provider="OpenAILanguageModel",
        provider_kwargs={
            "base_url": a.base_url,
            "api_key": os.environ.get("PEER_API_KEY", "local"),
            "temperature": 0.0,
            "max_output_tokens": a.max_tokens,
            "max_workers": 1,
        },
    )
    lx.providers.load_builtins_once()
    model = lx.factory.create_model(
        config,
        examples=None if a.no_schema else examples,
        use_schema_constraints=not a.no_schema,
        output_schema=schema,
    )
    warnings.filterwarnings("ignore", message="'use_schema_constraints' is ignored")
    prompt = (
        f"Extract these fields from the document: {', '.join(fields)}. Copy each value exactly "
        f"as written, in order of appearance. Leave out a field the document does not state.\n{a.notes}"
    )

    # One call per document: in a multi-document call, one failed request loses them all.
    def run(doc):
        row = {"id": doc["id"], "record": dict.fromkeys(fields), "spans": dict.fromkeys(fields)}
        try:
            result = lx.extract(
                doc["text"],
                prompt_description=prompt,
                examples=examples,
                model=model,
                max_char_buffer=a.chunk_chars,
                extraction_passes=a.passes,
                show_progress=False,
            )
        except Exception as e:
            return {**row, "error": f"{type(e).__name__}: {e}"[:300]}
        for m in sorted(result.extractions or [], key=lambda m: m.char_interval is None):
            field, span = m.extraction_class, m.char_interval
            if field not in fields or row["record"][field] is not None or not m.extraction_text:
                continue
            if span is None and a.grounded_only:
                continue
            row["record"][field] = m.extraction_text
            row["spans"][field] = [span.start_pos, span.end_pos] if span else None
        return row

    start, errors = time.time(), 0
    with ThreadPoolExecutor(a.workers) as pool, open(a.out, "w", encoding="utf-8") as out:
        for row in pool.map(run, docs):
            errors += "error" in row
            print(json.dumps(row, ensure_ascii=False), file=out, flush=True)
    print(json.dumps({"docs": len(docs), "errors": errors, "seconds": round(time.time() - start, 2)}), file=sys.stderr)
    return 1 if docs and errors == len(docs) else 0


if __name__ == "__main__":
    sys.exit(main())

"""Print how near a run comes to the request rate that a server allows, and its calls for each document.

The server takes the same time for every request, and its replies are right. The documents are invented.

python benchmarks/request_rate.py [--documents N] [--latency SECONDS] [--concurrency N]
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import measured, print_head, print_row, write_lines
from scale import SCHEMA, extract, notes
from serving import completion, serve


def filled(shape: dict[str, Any], known: dict[str, str], name: str = "") -> Any:
    """Return the reply of a shape that gives each known value once, and has nothing else to say."""
    options = shape.get("anyOf", [shape])
    if name in known and "properties" not in options[0]:
        return known[name]
    if "properties" in options[0]:
        return {key: filled(value, known, key) for key, value in options[0]["properties"].items()}
    if "items" in options[0]:
        return [filled(options[0]["items"], known)] if known.keys() & options[0]["items"].get("properties", {}) else []
    return options[0].get("enum", [None])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=1000)
    parser.add_argument("--latency", type=float, default=2)
    parser.add_argument("--concurrency", type=int, default=64)
    arguments, starts = parser.parse_args(), []

    def reply(request: dict[str, Any]) -> dict[str, Any]:
        starts.append(time.monotonic())
        lines = re.findall(r"^(Buyer|Town|Parcel): (.*)", request["messages"][-1]["content"], re.MULTILINE)
        shape = request["response_format"]["json_schema"]["schema"]
        time.sleep(arguments.latency)
        return completion(json.dumps(filled(shape, {name.lower(): value for name, value in lines})), 1, 1)

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_lines(work / "schema.json", [SCHEMA])
        source = write_lines(work / "notes.jsonl", notes(arguments.documents))
        began, flags = time.monotonic(), ["--no-learn", "--concurrency", arguments.concurrency]
        result = measured(extract(work, source, serve(reply).server_port, *flags), good=(0,))
    ideal, busy = len(starts) * arguments.latency / arguments.concurrency, starts[-1] + arguments.latency - starts[0]
    print_head("Calls a document", "Of the ideal, first request to last", "Whole command", "Start-up", "Ending")
    before, after = starts[0] - began, result["wall"] - busy - (starts[0] - began)
    shares = (f"{ideal / seconds:.0%}" for seconds in (busy, result["wall"]))
    print_row(f"{len(starts) / arguments.documents:.2f}", *shares, f"{before:.1f} s", f"{after:.1f} s")


if __name__ == "__main__":
    main()

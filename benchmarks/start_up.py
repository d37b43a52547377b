"""Print the time of a run on one document against an instant server, beside that of importing the main libraries.

python benchmarks/start_up.py
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import measured, print_head, print_row, write_lines
from request_rate import filled
from scale import SCHEMA, extract, notes
from serving import completion, serve

IMPORTS = [sys.executable, "-c", "import dspy, duckdb, prefect, pyarrow; dspy.Predict; prefect.flow"]


def main() -> None:
    [note] = notes(1)
    known = {name.lower(): value for name, _, value in (line.partition(": ") for line in note["text"].splitlines())}
    server = serve(
        lambda request: completion(json.dumps(filled(request["response_format"]["json_schema"]["schema"], known)), 1, 1)
    )
    pairs = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            write_lines(Path(folder, "schema.json"), [SCHEMA])
            command = extract(Path(folder), write_lines(Path(folder, "notes.jsonl"), [note]), server.server_port)
            pairs.append([measured(timed_command, good=(0,))["wall"] for timed_command in (command, IMPORTS)])
    ours, imports = map(median, zip(*pairs, strict=True))
    print_head("One document", "The imports", "Ratio")
    print_row(f"{ours:.1f} s", f"{imports:.1f} s", f"{ours / imports:.2f}")


if __name__ == "__main__":
    main()

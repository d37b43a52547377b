"""Print the time and peak memory of the README's four texts, beside loading the model and making the same calls bare.

python benchmarks/first_run.py
"""

import io
import json
import sys
import tempfile
from pathlib import Path

WORKSHOPS = Path(__file__).parents[1] / "datasets" / "workshops"


def whole(work: Path) -> None:
    """Run the command itself, and note its requests on their way to the model."""
    from tabwright.cli.main import main
    from tabwright.llm.embedded.engine import EmbeddedEngine

    ask, noted = EmbeddedEngine._ask, (work / "requests.jsonl").open("w", buffering=1)
    EmbeddedEngine._ask = lambda engine, request: noted.write(json.dumps(request) + "\n") and ask(engine, request)
    sys.argv[1:] = map(str, ["extract", WORKSHOPS / "docs", "--schema", WORKSHOPS / "schema.json", "--db", work / "db"])
    main()


def bare(work: Path) -> None:
    """Send the model all noted requests at once, with none waiting for another's reply."""
    from tabwright.core.settings import load_settings
    from tabwright.llm.embedded.weights import prepared
    from tabwright.llm.embedded.worker import Server

    settings = load_settings()
    server = Server(prepared(settings.model, settings.cache, print), 8192, io.StringIO())
    for number, line in enumerate((work / "requests.jsonl").read_text().strip().split("\n")):
        server.accept({"id": number, **json.loads(line)})
    while server.batcher.sequences:
        server.step()


def compare() -> None:
    from measuring import measured, print_head, print_row

    with tempfile.TemporaryDirectory() as work:
        ours, theirs = (measured([sys.executable, __file__, part, work], good=(0,)) for part in ("whole", "bare"))
    print_head("Four texts", "The same calls, bare", "Ratio", "Peak GB")
    seconds = ours["wall"], theirs["wall"]
    print_row(*(f"{taken:.0f} s" for taken in seconds), f"{seconds[0] / seconds[1]:.2f}", f"{ours['peak_gb']:.1f}")


if __name__ == "__main__":
    {"whole": whole, "bare": bare}[sys.argv[1]](Path(sys.argv[2])) if sys.argv[1:] else compare()

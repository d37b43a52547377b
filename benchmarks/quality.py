"""Print the tables of docs/benchmarks.md. An interrupted run goes on where it stopped.

    python benchmarks/quality.py DATA [--work DIR] [--only ROW ...]

DATA holds the datasets `e2e` and `rotowire`.
"""

import argparse
import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tabwright

DOCUMENTS = {"e2e": 100, "rotowire": 15}
VALIDATION = {"e2e": 24, "rotowire": 4}
PUBLISHED_BERTSCORE = {"e2e": "83.75", "rotowire": "84.29 / 78.38"}
NO_LABELS = {"without": ["memory"]}


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    options: dict[str, Any] = field(default_factory=dict)
    against: str | None = None

    @property
    def dataset(self) -> str:
        return self.name.partition("-")[0]


ROWS = [
    Row("e2e-no-labels", "Pipeline, no labels (without memory)", NO_LABELS),
    Row("e2e-baseline", "One plain call", {"baseline": True}, "e2e-no-labels"),
    Row("e2e-full", "Pipeline, memory seeded from train", {}, "e2e-no-labels"),
    Row("e2e-no-critique", "… without critique", {"without": ["critique"]}, "e2e-full"),
    Row("e2e-no-validate", "… without validate", {"without": ["validate"]}, "e2e-full"),
    Row("e2e-open", "Open request, memory seeded from train", {"open": True}, "e2e-full"),
    Row("e2e-no-schema", "… without schema", {"without": ["schema"]}, "e2e-open"),
    Row("e2e-optimized", "Optimized on train, without memory", NO_LABELS, "e2e-no-labels"),
    Row("rotowire-no-labels", "Pipeline, no labels", NO_LABELS),
    Row("rotowire-baseline", "One plain call", {"baseline": True}, "rotowire-no-labels"),
    Row("rotowire-optimized", "Optimized on train", NO_LABELS, "rotowire-no-labels"),
]


def measured(row: Row, data: Path, work: Path) -> dict[str, Any]:
    dataset, home = data / row.dataset, work / "home"
    options = {"home": home, "reuse_replies": True}
    if not row.options.get("baseline") and row.options != NO_LABELS and not tabwright.memory_list(home=home):
        tabwright.memory_add(dataset, home=home)
    if row.name.endswith("optimized"):
        program = work / f"{row.dataset}-program"
        if not program.exists():
            tabwright.optimize(dataset, out=program, optimizer="labels", validation=VALIDATION[row.dataset], **options)
        options["program"] = program
    size = DOCUMENTS[row.dataset]
    return tabwright.eval(
        dataset, limit=size, name=row.name, compare=row.against, bertscore=True, out=work, **options, **row.options
    )


def line(row: Row, run: dict[str, Any], rival: dict[str, Any] | None) -> str:
    def by_table(similarity: str) -> str:
        tables = sorted(run["tables"].items())
        return " / ".join(f"{100 * found[similarity]['f1']['mean']:.1f}" for _, found in tables)

    def with_interval(found: dict[str, float], sign: str = "") -> str:
        return f"{100 * found['mean']:{sign}.1f} ({100 * found['low']:.1f} to {100 * found['high']:.1f})"

    timed = rival and not run["reused_replies"] and not rival["reused_replies"]
    cells = [
        row.title,
        with_interval(run["cells"]["exact"]["f1"]),
        with_interval(run["comparison"]["difference"], "+") if row.against else "",
        *map(by_table, ("exact", "chrf", "bertscore")),
        f"{run['without_evidence']:.0%}",
        f"{run['seconds'] / rival['seconds']:.2f}" if rival and timed else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/benchmarks"))
    parser.add_argument("--only", nargs="+", choices=[row.name for row in ROWS], default=[row.name for row in ROWS])
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tabwright").setLevel(logging.INFO)

    rows, runs = {row.name: row for row in ROWS}, {}
    for name in arguments.only:
        saved = arguments.work / name / "summary.json"
        runs[name] = measured(rows[name], arguments.data, arguments.work)
        saved.write_text(json.dumps(runs[name], indent=2))
        logging.getLogger("tabwright").info("%s: exact F1 %.3f", name, runs[name]["f1"])
    for dataset in DOCUMENTS:
        print(f"\n| {dataset} | Exact F1 | Change | Exact by table | chrF | BERTScore | No evidence | Time |")
        print("|---" * 8 + "|")
        for row in (row for row in ROWS if row.dataset == dataset and row.name in runs):
            print(line(row, runs[row.name], runs.get(row.against or "")))
        print(f"| TabAgent with GPT-4o, open request (published) | | | | | {PUBLISHED_BERTSCORE[dataset]} | | |")


if __name__ == "__main__":
    main()

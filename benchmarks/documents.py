"""Print the table of PDFs and scans. An interrupted run goes on where it stopped.

python benchmarks/documents.py DATA [--work DIR] [--sets NAME ...] [--runs RUN ...] [--whole]
"""

import argparse
from pathlib import Path
from typing import Any

from measuring import show_progress

import tabwright

# How many documents of each set the slow runs take, in which the model reads all of the text.
SLOW_SAMPLE = {"mill_scans": 1, "material_certificates": 2, "zugferd": 2, "sroie": 10, "deepform": 2, "invoice2data": 2}
WITH_TABLES = ("mill_scans", "material_certificates", "zugferd")
RUNS: dict[str, dict[str, Any]] = {
    "full": {"without": ["memory"]},
    "no-vision": {"without": ["memory", "vision"]},
    "no-validate": {"without": ["memory", "validate"]},
    "baseline": {"baseline": True},
    "no-tables": {"without": ["memory", "tables"]},
}
SLOW = ("baseline", "no-tables")


def line(name: str, run: str, result: dict[str, Any]) -> str:
    exact, fields, rival = result["cells"]["exact"]["f1"], result["fields"]["f1"], result["comparison"]
    cells = [
        name,
        run,
        str(result["examples"]),
        f"{100 * exact['mean']:.1f} ({100 * exact['low']:.1f} to {100 * exact['high']:.1f})",
        f"{100 * rival['difference']['mean']:+.1f}" if rival else "",
        f"{100 * fields['mean']:.1f} ± {100 * fields['deviation']:.1f}",
        f"{(result['prompt_tokens'] + result['reply_tokens']) / result['examples']:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/documents"))
    parser.add_argument("--sets", nargs="+", choices=SLOW_SAMPLE, default=list(SLOW_SAMPLE))
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--whole", action="store_true", help="Give the slow runs every test document too.")
    arguments = parser.parse_args()
    show_progress()

    print("| Set | Run | Documents | Exact F1 | Change | Field F1 | Tokens each |\n" + "|---" * 7 + "|")
    for name in arguments.sets:
        for run in (run for run in RUNS if run == "full" or run in arguments.runs):
            if run != "no-tables" or name in WITH_TABLES:
                result = tabwright.eval(
                    arguments.data / name,
                    limit=SLOW_SAMPLE[name] if run in SLOW and not arguments.whole else None,
                    name=f"{name}-{run}",
                    compare=None if run == "full" else f"{name}-full",
                    out=arguments.work,
                    reuse_replies=True,
                    **RUNS[run],
                )
                print(line(name, run, result), flush=True)


if __name__ == "__main__":
    main()

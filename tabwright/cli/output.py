"""Print results on standard output and everything else on standard error. Document text stays inert."""

import json
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

SOME_FAILED = 3
SHOWN_FAILURES = 10

results = Console(highlight=False)
errors = Console(stderr=True, highlight=False)


def inert(value: Any, style: str = "") -> Text:
    """Neither Rich markup nor terminal escapes."""
    return Text("".join(char if char.isprintable() else " " for char in str(value)), style=style)


def say(console: Console, message: str, style: str = "") -> None:
    console.print(inert(message, style), soft_wrap=True)


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, default=str))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_failures(console: Console, failures: Sequence[dict[str, Any]], most: int) -> None:
    for failure in failures[:most]:
        name = failure["id"] if failure["id"].startswith(failure["source"]) else f"{failure['source']}, {failure['id']}"
        say(console, f"{failure['status']}: {name}: {failure['error']}", style="yellow")
    if len(failures) > most:
        say(console, "There are more: see tabwright status.")


def print_ambiguous(console: Console, count: int) -> None:
    if count:
        treatment = "A date such as 03/04/2027 stays NULL, and a number such as 1,234 follows its text's language"
        say(console, f"{counted(count, 'value')} can be read in two ways. {treatment}; set --locale.", style="yellow")


def spending(run: dict[str, Any]) -> str:
    cost = f", ${run['cost']:.4f}" if run["cost"] else ""
    tokens = f"{run['prompt_tokens']:,} prompt and {run['reply_tokens']:,} reply tokens"
    return f"{counted(run['model_calls'], 'model call')}, {tokens}{cost}, {run['seconds']:.0f} s"


def savings(run: dict[str, Any]) -> list[str]:
    made = ", ".join(f"{count:,} by {maker}" for maker, count in sorted(run["cells"].items(), key=lambda own: -own[1]))
    spared, calls = counted(run["without_model"], "document"), counted(run["calls_saved"], "call")
    saved = f"{spared} needed no model, which saved about {calls}"
    return [f"Cells: {made}"] * bool(made) + [f"{saved}; {run['audited']:,} audited"] * bool(run["without_model"])


def outcome(run: dict[str, Any]) -> str:
    return ", ".join(
        f"{run[name]:,} {name}"
        for name in ("done", "partial", "skipped", "failed", *["pruned"] * bool(run.get("pruned")))
        if name in run
    )


def estimate(run: dict[str, Any]) -> str:
    work = f"{counted(run['pending'], 'document')} to extract, {run['skipped']:,} to skip, {run['pruned']:,} to prune"
    return f"{work}. Roughly {spending(run)}{'; the price is unknown' * (run['cost'] is None)}"


def interval(estimate: dict[str, float]) -> str:
    return f"{estimate['low']:.3f} to {estimate['high']:.3f}"


def gain(paired: dict[str, Any]) -> str:
    difference = f"{paired['difference']['mean']:+.3f} ({interval(paired['difference'])})"
    return f"{difference}, better on {paired['better']} and worse on {paired['worse']} of {paired['examples']}"

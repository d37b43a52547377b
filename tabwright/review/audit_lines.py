"""The words in which the commands and the page report an audit."""

from collections.abc import Mapping
from typing import Any


def findings(audit: Mapping[str, Any]) -> list[str]:
    """Return the lines on an audit's progress, its estimates, and what would improve them."""
    lines = [f"Audit of {audit['drawn'][:10]}: {audit['checked']:,} of {audit['wanted']:,} checks made"]
    if waiting := audit["checked"] - audit["counted"]:
        lines[0] += f"; {waiting:,} of them count once those before them are made"
    if audit["precision"]:
        lines.append(f"Of its {audit['values']:,} values, with 95% intervals: {_estimates(audit)}")
    lines += [
        f"  {column['table']}.{column['column']}, {column['values_checked']:,} checked: {_estimates(column)}"
        for column in audit["columns"]
        if column["precision"]
    ]
    if audit["stale"]:
        lines.append("The audit is stale, as a run has changed the tables; tabwright review --audit N draws a new one.")
    elif more := audit["checks_to_halve"]:
        lines.append(f"About {more:,} more checks would halve the interval of precision.")
    return lines


def promise(kept: Mapping[str, Any]) -> str:
    """Say what share of the values an export with a precision has."""
    share = f"{kept['kept']:,} of {kept['values']:,} values ({kept['kept'] / max(kept['values'], 1):.0%})"
    rest = " The others are empty, and wait in the review's queue." * (kept["kept"] < kept["values"])
    return f"Kept {share}, which have a precision of at least {kept['precision']:g} at 95% confidence.{rest}"


def _estimates(part: Mapping[str, Any]) -> str:
    shares = ((name, part[name]) for name in ("precision", "recall") if part[name])
    return ", ".join(f"{name} {own['mean']:.1%} ({own['low']:.1%} to {own['high']:.1%})" for name, own in shares)

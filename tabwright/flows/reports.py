"""What a flow leaves in Prefect: its log and its artifacts. Neither has a document's text."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_table_artifact

from tabwright.runs.runtime import Reporter

SPENDING = ("model_calls", "prompt_tokens", "reply_tokens", "cost", "seconds")
LISTED_FAILURES = 200
ENDS = ("mean", "low", "high")


class FlowReporter(Reporter):
    """Writes a run's notes and failures to the flow's log, and passes all news on to another reporter."""

    def __init__(self, other: Reporter) -> None:
        self._other, self._log, self._failures = other, get_run_logger(), count()
        passed_on = ("columns_noted", "schema_fixed", "started", "advanced")
        vars(self).update({name: getattr(other, name) for name in passed_on})

    def note(self, message: str) -> None:
        self._log.info("%s", message)
        self._other.note(message)

    def failed(self, document: str, cause: str) -> None:
        if next(self._failures) < LISTED_FAILURES:
            self._log.warning("%s: %s", document, cause)


def audit_rows(audit: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return an audit's estimates as a table: first those of all columns together, and then those of each."""

    def row(part: Mapping[str, Any]) -> dict[str, Any]:
        ends = {f"{name}_{end}": (part[name] or {}).get(end) for name in ("precision", "recall") for end in ENDS}
        named = {"table": part.get("table"), "column": part.get("column"), "values_checked": part["values_checked"]}
        return named | ends | {name: audit[name] for name in ("stale", "checks_to_halve")}

    return [row(part) for part in (audit, *audit["columns"])]


def leave_artifacts(job: str, result: Mapping[str, Any], shown: Sequence[str], **tables: Sequence[Any]) -> None:
    """Leave a job's summary, its cost and further tables. In a table, the cause of a failure stays plain text."""
    for kind, names in (("summary", shown), ("cost", SPENDING)):
        create_table_artifact([{name: result[name] for name in names if name in result}], key=f"{job}-{kind}")
    for kind, rows in tables.items():
        create_table_artifact(list(rows[:LISTED_FAILURES]), key=f"{job}-{kind.replace('_', '-')}")

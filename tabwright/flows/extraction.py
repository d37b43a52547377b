"""The flow `extract`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from prefect import flow

from tabwright.core.errors import RunFailedError, TabwrightError, UsageError
from tabwright.core.settings import Settings, divided
from tabwright.flows.parameters import FlowSettings, options_of
from tabwright.flows.reports import FlowReporter, audit_rows, leave_artifacts
from tabwright.flows.tasks import as_tasks, retried_task
from tabwright.readers.given import Given
from tabwright.result import Result, extracted
from tabwright.runs.job import Job
from tabwright.runs.runtime import Reporter
from tabwright.store.database import exists
from tabwright.store.exports.destinations import export_tables
from tabwright.store.reader import status_of

SHOWN = ("run", "problem", "done", "partial", "failed", "skipped", "pruned", "duplicates", "without_model", "changes")


@flow(name="tabwright-extract", persist_result=False)
def extract(
    sources: list[str],
    schemas: list[str] | None = None,
    ask: str | None = None,
    db: str | None = None,
    model: str | None = None,
    program: str | None = None,
    instructions: str | None = None,
    tools: list[str] | None = None,
    prepare: str | None = None,
    only_new: bool = True,
    redo: list[str] | None = None,
    confirm_prune: int = 0,
    sample: int | None = None,
    mixed: bool = False,
    dry_run: bool = False,
    save_schema: Path | None = None,
    export_to: str | None = None,
    sync_to: str | None = None,
    settings: FlowSettings | None = None,
    api_key_block: str | None = None,
    password_block: str | None = None,
) -> Result:
    """Bring a database up to date with its sources, and then export it. A run that goes wrong exports nothing."""
    options = options_of(locals())
    for name in ("schemas", "export_to", "sync_to"):
        options.pop(name, None)
    schema = schemas[0] if schemas and len(schemas) == 1 else schemas or None
    job_options, chosen = divided(Job, options | {"sources": Given(sources), "schema": schema})
    result = run(Job(**job_options), chosen, Reporter())
    if export_to and not dry_run:
        _export(chosen.db, format="parquet", out=export_to)
    if sync_to and not dry_run:
        _export(chosen.db, to=sync_to)
    return result


def run(job: Job, settings: Settings, reporter: Reporter) -> Result:
    """Extract within the flow that is running. Its artifacts say what was spent, also if it fails."""
    try:
        result = extracted(job, settings, FlowReporter(reporter), as_tasks)
    except RunFailedError as error:
        _report(error.result)
        raise
    except TabwrightError as error:
        if not isinstance(error, UsageError) and exists(settings.db):
            status = status_of(settings.db)
            spent = last if (last := status["last_run"]) and last["error"] == str(error) else {}
            leave_artifacts("extraction", spent | {"error": str(error)}, ["error", *SHOWN], failures=status["failures"])
        raise
    _report(result)
    return result


def _report(result: Result) -> None:
    rates = result.fill_rates.items()
    status = status_of(result.db) if result.run else {}
    tables: dict[str, Any] = {
        "failures": status.get("failures", []),
        "fill_rates": [{"table": table, "column": name, **of} for table, own in rates for name, of in own.items()],
    }
    if audit := status.get("audit"):
        tables["audit"] = audit_rows(audit)
    leave_artifacts("extraction", asdict(result), [*SHOWN, "pending", "projection"], **tables)


@retried_task
def _export(db: Path, **destination: Any) -> None:
    export_tables(db, **destination)

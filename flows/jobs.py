"""The jobs that prefect.yaml deploys. Keys come from the worker's environment: Prefect stores parameters in clear."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.artifacts import create_table_artifact

import tabwright

SPENDING = ("model_calls", "prompt_tokens", "reply_tokens", "cost", "seconds")
LISTED_FAILURES = 200


@flow(name="extraction")
def extraction(
    sources: list[str],
    schema_file: str,
    db: str,
    program: str | None = None,
    prune: bool = False,
    max_cost: float | None = None,
    max_tokens: int | None = None,
    export_to: str | None = None,
    redo: list[str] | None = None,
    confirm_prune: int = 0,
    sync_to: str | None = None,
) -> None:
    """Extract, and then export. The job fails, and exports nothing, if most documents failed or all came back empty."""
    options: dict[str, Any] = {"program": program, "prune": prune, "confirm_prune": confirm_prune, "redo": redo or ()}
    options |= {"max_cost": max_cost, "max_tokens": max_tokens}
    try:
        report_extraction(tabwright.extract(sources, schema=schema_file, db=db, **options))
    except tabwright.RunFailedError as error:
        report_extraction(error.result)
        raise
    except tabwright.UsageError:
        raise
    except tabwright.TabwrightError as error:
        # A run that stops has still spent something.
        status = tabwright.status(db) if Path(db).exists() else {}
        run = status.get("last_run") or {}
        spent = run if run.get("error") == str(error) else {}
        report("extraction", spent | {"error": str(error)}, ["error", "done", "failed"], status.get("failures", []))
        raise
    if export_to:
        tabwright.export(db, format="parquet", out=export_to)
    if sync_to:
        tabwright.export(db, to=sync_to)


@flow(name="evaluation")
def evaluation(dataset: str, program: str | None = None, limit: int | None = None, out: str = "evals") -> None:
    result = tabwright.eval(dataset, program=program, limit=limit, out=out)
    report("evaluation", result, ["run", "examples", "f1", "accuracy", "report"], result["failures"])


@flow(name="optimization")
def optimization(dataset: str, out: str, optimizer: str = "auto", budget: int = 1000, overwrite: bool = False) -> None:
    result = tabwright.optimize(dataset, out=out, optimizer=optimizer, budget=budget, overwrite=overwrite)
    failures = [{"error": message} for message in result["unfinished"]]
    report("optimization", result, ["measure", "before", "after", "kept", "program"], failures)


def report_extraction(result: tabwright.Result) -> None:
    shown = [
        "run",
        "problem",
        "done",
        "partial",
        "failed",
        "skipped",
        "pruned",
        "duplicates",
        "without_model",
        "changes",
    ]
    report("extraction", asdict(result), shown, tabwright.status(result.db)["failures"])
    rates = [
        {"table": table, "column": column, **shares}
        for table, columns in result.fill_rates.items()
        for column, shares in columns.items()
    ]
    create_table_artifact(rates, key="extraction-fill-rates")


def report(job: str, result: dict[str, Any], shown: list[str], failures: list[dict[str, Any]]) -> None:
    """As tables, in which the text of a failure stays text."""
    for kind, names in (("summary", shown), ("cost", SPENDING)):
        create_table_artifact([{name: result[name] for name in names if name in result}], key=f"{job}-{kind}")
    create_table_artifact(failures[:LISTED_FAILURES], key=f"{job}-failures")

"""Give a run's figures to the trackers that the program has running: a Prefect flow, and an MLflow run."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any


def track(job: str, figures: Mapping[str, Any], fields: Sequence[dict[str, Any]]) -> None:
    """Give a job's figures, and its rows about fields, to whichever trackers are running.

    Neither library is imported for this: a run of theirs can be active only if it already is.
    """
    if "prefect" in sys.modules and fields:
        from prefect.artifacts import create_table_artifact
        from prefect.context import FlowRunContext

        if FlowRunContext.get():
            create_table_artifact(list(fields), key=f"{job}-fields")
    if (mlflow := sys.modules.get("mlflow")) and mlflow.active_run():
        mlflow.log_metrics({name: float(value) for name, value in figures.items() if value is not None})
        mlflow.log_dict({"fields": list(fields)}, f"{job}-fields.json")

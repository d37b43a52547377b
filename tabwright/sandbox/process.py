"""Run one SELECT or one pandas program. This is a script for a process of its own, with an empty environment."""

import datetime
import decimal
import json
import math
import os
import runpy
import sys
from contextlib import suppress
from itertools import islice
from typing import Any

LONGEST_ERROR = 400
CONFINED = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_progress_bar": False,
    "python_enable_replacements": False,
    "TimeZone": "UTC",
    "enable_external_access": False,
    "lock_configuration": True,
}


def database(request: dict[str, Any]) -> Any:
    """Open a DuckDB that has the request's tables and can reach no other file."""
    import duckdb

    connection = duckdb.connect(config=request["duckdb"])
    connection.execute("SET allowed_paths = ?::VARCHAR[]", [request["files"]])
    for name, value in CONFINED.items():
        connection.execute(f"SET {name} = {value!r}")
    for statement, parameters in request["tables"]:
        connection.execute(statement, parameters)
    return connection


def sql_result(request: dict[str, Any]) -> dict[str, Any]:
    """Run the request's one SELECT, and return its header and first rows."""
    import duckdb

    connection = database(request)
    kinds = [statement.type for statement in connection.extract_statements(request["code"])]
    if kinds != [duckdb.StatementType.SELECT]:
        raise ValueError("only one SELECT is allowed")
    result = connection.execute(request["code"])
    return {"header": [column[0] for column in result.description], "rows": result.fetchmany(request["rows"])}


def pandas_result(request: dict[str, Any]) -> dict[str, Any]:
    """Run the request's Python, and return its variable `answer` as a header and rows."""
    import numpy
    import pandas

    with database(request) as connection:
        tables = {name: connection.execute(query).df() for name, query in request["frames"].items()}
    names = {"pd": pandas, "np": numpy, "tables": tables, "df": next(iter(tables.values()), None)}
    exec(compile(request["code"], "<code>", "exec"), names)
    if "answer" not in names:
        raise ValueError("the code sets no variable `answer`")
    return table_of(names["answer"], request["rows"])


def table_of(answer: Any, most: int) -> dict[str, Any]:
    """Turn a frame, a dict, a list or one value into a header and at most `most` rows."""
    import pandas

    if isinstance(answer, pandas.DataFrame):
        answer = answer.head(most).reset_index(drop=not any(answer.index.names))
        return {"header": list(answer.columns), "rows": answer.astype(object).to_numpy().tolist()}
    if isinstance(answer, dict):
        return {"header": ["label", "answer"], "rows": list(answer.items())[:most]}
    items = islice(answer, most) if pandas.api.types.is_list_like(answer) else [answer]
    return {"header": ["answer"], "rows": [[item] for item in items]}


def plain(value: Any) -> Any:
    """Convert a value to one that JSON holds."""
    kind = type(value)
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if kind.__module__.startswith("numpy"):
        return plain((value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float | decimal.Decimal):
        return None if not math.isfinite(value) else int(value) if value == int(value) else float(value)
    if isinstance(value, datetime.datetime):
        return value.date().isoformat() if value.time() == datetime.time() else value.isoformat(" ")
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    return value if value is None or isinstance(value, bool | int) else str(value)


def restrict(request: dict[str, Any]) -> str | None:
    """Limit and confine this process. Return why the system cannot confine it, if it cannot."""
    with suppress(ImportError):  # Not every system has these limits.
        import resource

        for name, limit in request["limits"].items():
            with suppress(ValueError, OSError):
                resource.setrlimit(getattr(resource, name), (limit, limit))
    module = runpy.run_path(os.path.join(os.path.dirname(__file__), "confine.py"))
    try:
        module["confine"](request["readable"] + request["files"], request["duckdb"]["temp_directory"] or None)
    except module["UnavailableError"] as error:
        return str(error)
    return None


def main() -> None:
    """Read one request from standard input, and write one reply to standard output."""
    request = json.load(sys.stdin)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the code prints is no part of the reply.
    sys.path += request["libraries"]
    unconfined = restrict(request)
    try:
        if request["engine"] == "sql":
            reply = sql_result(request)
        else:
            reply = {"unconfined": unconfined} if unconfined else pandas_result(request)
        text = json.dumps({name: plain(value) for name, value in reply.items()})
    except BaseException as error:
        named = "" if request["engine"] == "sql" else f"{type(error).__name__}: "
        too_much = isinstance(error, MemoryError) or "OutOfMemory" in type(error).__name__
        text = json.dumps({"error": "it takes too much memory" if too_much else f"{named}{error}"[:LONGEST_ERROR]})
    print(text, file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()

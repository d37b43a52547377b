"""Run generated code where it can read only the given tables, within limits on time, memory and output."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tabwright.core.answer import CodeError, Engine, RawResult
from tabwright.core.catalog import Catalog
from tabwright.core.duck import quoted
from tabwright.core.errors import UsageError
from tabwright.sandbox.process import LONGEST_ERROR

SECONDS, PROBE_SECONDS, SPARE_CPU_SECONDS = 30, 120, 2
MOST_ROWS, MOST_OUTPUT_BYTES = 10_000, 10_000_000
MEMORY_BYTES = {"sql": 1_500_000_000, "pandas": 4_000_000_000}
ADDRESS_SPACE_FACTOR = 4
SQL_MEMORY, FRAME_LOADING_MEMORY, SPILL_BYTES = "1GB", "2GB", 20_000_000_000
SHOWN_ROWS, SHOWN_CHARACTERS = 50, 300
MOST_THREADS = 4
THREADS = min(os.cpu_count() or 1, MOST_THREADS)
_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo", "/dev/null",
           "/dev/urandom", "/proc/self", "/sys/fs/cgroup", "/sys/devices/system/cpu")  # fmt: skip
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2", "TZ": "UTC"}
_running = threading.Semaphore(THREADS)

Tables = dict[str, dict[str, list[str | None]]]


def run(
    code: str, engine: Engine, catalog: Catalog, used: Collection[str], seconds: float, first_rows: bool = False
) -> RawResult:
    """Run code on the tables `used` alone. With `first_rows`, a result that is too long is cut and not refused."""
    tables = [table for name, table in catalog.items() if name in used]
    request: dict[str, Any] = {
        "tables": [(f"CREATE VIEW {quoted(table.name)} AS {table.select_for(code)}", []) for table in tables],
        "frames": {table.name: f"FROM {quoted(table.name)}" for table in tables},
        "files": [str(path) for table in tables for path in (table.file, table.file.resolve())],
    }
    reply = _reply(code, engine, request, MOST_ROWS + 1, seconds)
    if len(reply["rows"]) > MOST_ROWS and not first_rows:
        raise CodeError(f"the result has more than {MOST_ROWS:,} rows")
    return RawResult(list(map(str, reply["header"])), reply["rows"][:MOST_ROWS])


def select(query: str, tables: Tables, seconds: float = SECONDS) -> list[list[str | None]]:
    """Run a query over tables of text that are in no file, and return the header and then the first rows."""
    statements = []
    for name, columns in tables.items():
        selected = ", ".join(f"unnest(?::VARCHAR[]) AS {quoted(column)}" for column in columns)
        statements.append((f"CREATE TABLE {quoted(name)} AS SELECT {selected}", list(columns.values())))
    reply = _reply(query, "sql", {"tables": statements, "files": []}, SHOWN_ROWS, seconds)
    rows = [[None if value is None else str(value)[:SHOWN_CHARACTERS] for value in row] for row in reply["rows"]]
    return [reply["header"], *rows]


@cache
def check_pandas() -> None:
    """Fail, before any model is asked, if the system cannot confine Python code."""
    run("answer = 1", "pandas", {}, [], PROBE_SECONDS)


def _reply(code: str, engine: Engine, data: dict[str, Any], rows: int, seconds: float) -> dict[str, Any]:
    """Run code in a limited process, and return its header and rows. Any failure is a `CodeError`."""
    with _running, tempfile.TemporaryDirectory(prefix="tabwright-") as folder:
        spill = folder if engine == "sql" else ""
        limits = {
            "RLIMIT_CPU": int(seconds * THREADS) + SPARE_CPU_SECONDS,
            "RLIMIT_DATA": MEMORY_BYTES[engine],
            "RLIMIT_AS": ADDRESS_SPACE_FACTOR * MEMORY_BYTES[engine],  # Shared mappings do not count as data.
            "RLIMIT_FSIZE": SPILL_BYTES if spill else 0,
            "RLIMIT_CORE": 0,
        }
        config = {
            "temp_directory": spill,
            "threads": THREADS,
            "memory_limit": SQL_MEMORY if spill else FRAME_LOADING_MEMORY,
        }
        config |= {"max_temp_directory_size": f"{SPILL_BYTES}B"} if spill else {}
        request = data | {"code": code, "engine": engine, "rows": rows, "limits": limits, "duckdb": config}
        output = _output(request | {"libraries": _libraries(), "readable": _readable()}, folder, seconds)
    try:
        reply = dict(json.loads(output.decode(errors="replace")))
        if not ({"error", "unconfined"} & set(reply) or _is_table(reply["header"], reply["rows"])):
            raise ValueError
    except (ValueError, TypeError, KeyError, RecursionError):
        raise CodeError("it ended without a result, or took too much time or memory") from None
    if "unconfined" in reply and not data["tables"]:
        raise UsageError(f"This system cannot confine pandas code: {reply['unconfined']}. --engine sql works.")
    if "rows" not in reply:
        raise CodeError(" ".join(str(reply.get("error") or reply.get("unconfined")).split())[:LONGEST_ERROR])
    return reply


def _is_table(header: Any, rows: Any) -> bool:
    return bool(header) and all(isinstance(row, list) and len(row) == len(header) for row in [header, *rows])


def _output(request: dict[str, Any], folder: str, seconds: float) -> bytes:
    """Start the process, send it the request, and return what it writes in time."""
    command = [sys.executable, "-I", "-B", str(Path(__file__).with_name("process.py"))]
    pipe, late = subprocess.PIPE, threading.Event()
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_ENVIRONMENT, cwd=folder
    ) as child:
        assert child.stdin and child.stdout

        def end() -> None:
            late.set()
            child.kill()

        deadline = threading.Timer(seconds, end)
        deadline.start()
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(json.dumps(request).encode())
                child.stdin.close()
            output = child.stdout.read(MOST_OUTPUT_BYTES + 1)
        finally:
            deadline.cancel()
            child.kill()
    if late.is_set():
        raise CodeError(f"it took too long: more than {seconds:g} seconds")
    if len(output) > MOST_OUTPUT_BYTES:
        raise CodeError(f"the result is larger than {MOST_OUTPUT_BYTES // 1_000_000} MB")
    return output


@cache
def _libraries() -> list[str]:
    """Return the folders of the libraries that the child needs, as it ignores PYTHONPATH and the user's site."""
    specs = (find_spec(name) for name in ("duckdb", "numpy", "pandas", "pyarrow"))
    return sorted({str(Path(spec.origin).parent.parent) for spec in specs if spec and spec.origin})


def _readable() -> list[str]:
    return [*_SYSTEM, *_libraries(), sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib"]

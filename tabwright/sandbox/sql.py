"""Run a model's SQL where it can read only the given tables, within limits on time, memory and output."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tabwright.core.errors import DocumentError

SECONDS = 30
Tables = dict[str, dict[str, list[str | None]]]


def select(query: str, tables: Tables, seconds: float = SECONDS) -> list[list[str | None]]:
    """The header, then the first rows."""
    if not all(re.fullmatch(r"\w+", name) for table, columns in tables.items() for name in (table, *columns)):
        raise ValueError("names of tables and columns must be plain words")
    command = [sys.executable, "-I", str(Path(__file__).with_name("sql_process.py"))]
    request = json.dumps({"query": query, "tables": tables})
    try:
        done = subprocess.run(command, input=request, capture_output=True, text=True, timeout=seconds, env={})
        reply = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        raise DocumentError("the query took too long") from None
    except ValueError:
        raise DocumentError("the query took too much time or memory") from None
    if "error" in reply:
        raise DocumentError(reply["error"])
    rows: list[list[str | None]] = reply["rows"]
    return rows

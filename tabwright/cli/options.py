"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Db = Annotated[Path | None, Option(help="The DuckDB file.", metavar="FILE", show_default="tabwright.duckdb")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Verbose = Annotated[bool, Option("--verbose", help="Show logs and tracebacks.")]

"""The program of each run, kept in its database."""

import json
from pathlib import Path
from typing import Any

from tabwright.core.duck import Connection
from tabwright.core.errors import UsageError
from tabwright.store.database import reading
from tabwright.store.meta import get_meta, set_meta
from tabwright.store.recipes import digest_of

NAME_LENGTH = 16


def keep_program(connection: Connection, program: dict[str, Any]) -> str:
    """Store a run's program, and return the name by which the run's settings refer to it."""
    name = digest_of(program)[:NAME_LENGTH]
    set_meta(connection, f"program {name}", json.loads(json.dumps(program, default=str)))
    return name


def program_of_run(db: Path, run: int) -> dict[str, Any]:
    """Return the program that a run used."""
    with reading(db) as connection:
        for (settings,) in connection.execute("SELECT settings FROM _runs WHERE id = ?", [run]).fetchall():
            if program := get_meta(connection, f"program {json.loads(settings).get('prompts')}"):
                return dict(program)
    raise UsageError(f"{db} has no run {run}, or that is from a version that did not keep its program.")

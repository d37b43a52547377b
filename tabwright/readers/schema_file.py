"""Read a schema from its file, or from whatever else a user gives for one."""

import json
from pathlib import Path
from typing import Any

from tabwright.core.decoding import read_text
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.json_schema import MAX_DEPTH, parse_schema
from tabwright.core.schema import Schema

READY = Path(__file__).parent.parent / "schemas"


def schema_from(given: Any) -> Schema:
    """A file, the name of a ready schema, a JSON Schema or template, or a Pydantic model."""
    if hasattr(given, "model_json_schema"):
        return parse_schema(given.model_json_schema(), f"The model {getattr(given, '__name__', '')}".strip())
    if not isinstance(given, str | Path):
        return parse_schema(given)
    ready = {file.stem: file for file in sorted(READY.glob("*.json"))}
    path, name = Path(given).expanduser(), str(given).lower().replace("-", "_")
    if name in ready and not path.is_file():
        return read_schema(ready[name])
    if not path.suffix and not path.exists():
        raise UsageError(f"Schema {given} is no file, and none of the ready ones: {', '.join(ready)}.")
    return read_schema(path)


def read_schema(path: Path) -> Schema:
    try:
        source = json.loads(read_text(path))
    except OSError as error:
        raise UsageError(f"Schema {path} cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"Schema {path} is not JSON: {error.msg} at line {error.lineno}.") from None
    except RecursionError:
        raise UsageError(f"Schema {path} is nested more than {MAX_DEPTH} levels deep.") from None
    except (DocumentError, ValueError) as error:
        raise UsageError(f"Schema {path} cannot be read: {error}.") from None
    return parse_schema(source, f"Schema {path}")

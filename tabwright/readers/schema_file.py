"""Read a schema from its file, or from whatever else a user gives for one."""

import json
from pathlib import Path
from typing import Any

from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.json_schema import parse_schema
from tabwright.core.schema import Schema
from tabwright.readers.decoding import cleaned, open_text

READY = Path(__file__).parent.parent / "schemas"


def schema_from(given: Any) -> Schema:
    """A file, the name of a ready schema, a JSON Schema or template, or a Pydantic model."""
    if hasattr(given, "model_json_schema"):
        return parse_schema(given.model_json_schema(), f"The model {getattr(given, '__name__', '')}".strip())
    if not isinstance(given, str | Path):
        return parse_schema(given)
    ready = {file.stem: file for file in sorted(READY.glob("*.json"))}
    path, name = Path(given), str(given).lower().replace("-", "_")
    if name in ready and not path.is_file():
        return read_schema(ready[name])
    if not path.suffix and not path.exists():
        raise UsageError(f"Schema {given} is no file, and none of the ready ones: {', '.join(ready)}.")
    return read_schema(path)


def read_schema(path: Path) -> Schema:
    try:
        with open_text(path) as file:
            source = json.loads(cleaned(file.read()))
    except OSError as error:
        raise UsageError(f"Schema {path} cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"Schema {path} is not JSON: {error.msg} at line {error.lineno}.") from None
    except (DocumentError, RecursionError) as error:
        raise UsageError(f"Schema {path} is not JSON: {error}.") from None
    return parse_schema(source, f"Schema {path}")

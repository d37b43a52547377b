"""Read a schema from its file, or from whatever else a user gives for one."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from tabwright.core.decoding import read_text
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.json_schema import MAX_DEPTH, parse_schema
from tabwright.core.mixed import KEYWORD
from tabwright.core.schema import Schema

READY = Path(__file__).parent.parent / "schemas"


class _WithMoney(GenerateJsonSchema):
    """Marks a Decimal, which Pydantic writes just as it does a union of a number and a string."""

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        return super().decimal_schema(schema) | {"format": "money"}


def schema_from(given: Any) -> Schema:
    """Read a file, the name of a ready schema, a JSON Schema or template, a Pydantic model, or a list of several."""
    if isinstance(given, list | tuple) and (len(given) > 1 or (given and not isinstance(given[0], dict))):
        return _several(given) if len(given) > 1 else schema_from(given[0])
    if hasattr(given, "model_json_schema"):
        origin = f"The model {getattr(given, '__name__', '')}".strip()
        return replace(parse_schema(given.model_json_schema(schema_generator=_WithMoney), origin), model=given)
    if not isinstance(given, str | Path):
        return parse_schema(given)
    ready = {file.stem: file for file in sorted(READY.glob("*.json"))}
    path, name = Path(given).expanduser(), str(given).lower().replace("-", "_")
    if name in ready and not path.is_file():
        return read_schema(ready[name])
    if not path.suffix and not path.exists():
        raise UsageError(f"Schema {given} is no file, and none of the ready ones: {', '.join(ready)}.")
    return read_schema(path)


def _several(given: Sequence[Any]) -> Schema:
    """Combine several schemas into one. A schema without a title goes by the name of its file."""
    schemas = list(map(schema_from, given))
    names = [Path(item).stem if isinstance(item, str | Path) else None for item in given]
    sources = [{"title": name} | schema.source for name, schema in zip(names, schemas, strict=True)]
    whole = parse_schema({KEYWORD: sources}, "The list of schemas")
    kinds = zip(whole.kinds.items(), schemas, strict=True)
    return replace(whole, kinds={name: replace(kind, model=schema.model) for (name, kind), schema in kinds})


def read_schema(path: Path) -> Schema:
    """Parse the schema in a JSON file. Raise UsageError with the cause if it cannot be read."""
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

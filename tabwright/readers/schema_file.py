"""Read a schema from its file."""

import json
from pathlib import Path

from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.json_schema import parse_schema
from tabwright.core.schema import Schema
from tabwright.readers.decoding import cleaned, open_text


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

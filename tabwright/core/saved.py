"""What is stored carries a format number, and a file of another format is left alone."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tabwright.core.decoding import read_text
from tabwright.core.errors import DocumentError, UsageError

Saved = TypeVar("Saved", bound=BaseModel)


def check_format(path: Path, found: object, known: int) -> None:
    if found != known:
        raise UsageError(f"{path} has format {found}, and this Tabwright reads format {known}; upgrade it.")


def in_program(program: Path, name: str) -> Path:
    """A program is named by its folder, or by a file in that."""
    return (program.parent if program.is_file() else program) / name


def read_saved(path: Path, kind: type[Saved], version: int) -> Saved:
    """The format is checked first, since a newer file need not fit `kind`."""
    try:
        saved = json.loads(read_text(path))
        if isinstance(saved, dict):
            check_format(path, saved.get("format_version", version), version)
        return kind.model_validate(saved)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (OSError, ValueError, RecursionError, DocumentError) as error:
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None

"""Saved JSON files: a format number, by which a newer one is left alone, and a checksum, which shows an edit."""

import hashlib
import json
from collections.abc import Container
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from tabwright.core.decoding import read_text
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.files import has_content, overwrite_error, write_files

CHECKSUM = "checksum"
CHECKSUM_CHARACTERS = 16
Saved = TypeVar("Saved", bound=BaseModel)


def check_format(path: Path, found: object, known: int) -> None:
    """Refuse a file whose format number is not the one that this version reads."""
    if found != known:
        raise UsageError(f"{path} has format {found}, and this Tabwright reads format {known}; upgrade it.")


def in_program(program: Path, name: str) -> Path:
    """Return the path of one of a program's files. A program is named by its folder, or by a file in that."""
    return (program.parent if program.is_file() else program) / name


def read_saved(path: Path, kind: type[Saved], version: int, older: Container[int] = ()) -> Saved:
    """Read a saved file as a `kind`, if its format is `version` or one of the `older` ones that fit `kind` too.

    The format is checked first, since a newer file need not fit `kind`.
    """
    try:
        saved = json.loads(read_text(path))
        if isinstance(saved, dict):
            if (found := saved.get("format_version", version)) not in older:
                check_format(path, found, version)
            saved.pop(CHECKSUM, None)
        return kind.model_validate(saved)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (OSError, ValueError, RecursionError, DocumentError) as error:
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def json_in(path: Path) -> Any:
    """Return the JSON value in a file, or None if it holds none or cannot be read."""
    try:
        return json.loads(read_text(path))
    except (OSError, ValueError, RecursionError, DocumentError):
        return None


def write_json(path: Path, value: Any) -> None:
    write_files({path: f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".encode(errors="replace")})


def add_checksum(path: Path) -> None:
    """Write a checksum into a JSON file, by which `check_unedited` can tell a later edit."""
    saved = json_in(path)
    write_json(path, saved | {CHECKSUM: _checksum(saved)})


def check_unedited(path: Path) -> None:
    """Refuse a file that is not known to be just as Tabwright saved it."""
    if has_content(path):
        saved = json_in(path)
        if not isinstance(saved, dict) or CHECKSUM not in saved:
            raise overwrite_error(path, "has no checksum, so it may hold your edits")
        if saved[CHECKSUM] != _checksum(saved):
            raise overwrite_error(path, "has been edited since it was saved")


def _checksum(saved: dict[str, Any]) -> str:
    content = {key: value for key, value in saved.items() if key != CHECKSUM}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:CHECKSUM_CHARACTERS]

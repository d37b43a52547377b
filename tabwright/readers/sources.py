"""From the paths that a user names to documents, each readable or with the cause why not."""

import glob
import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabwright.core.document import Document
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.settings import SETTINGS_FILE, Settings
from tabwright.readers import limits
from tabwright.readers.decoding import cleaned, decoded
from tabwright.readers.html import visible_text
from tabwright.readers.kinds import HEAD_BYTES, kind_of
from tabwright.readers.tabular import ROW_READERS, TextRow

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", SETTINGS_FILE.name)


def find_files(sources: Sequence[str | Path], own_files: Sequence[Path] = ()) -> list[Path]:
    """`own_files` are the run's database and schema, which may lie among the documents."""
    found: dict[Path, None] = {}
    for source in sources:
        path = Path(source).expanduser()
        matches = [path] if os.path.lexists(path) else _matching(str(path))
        if not matches or not str(source):
            raise UsageError(f"No file or folder matches {str(source)!r}.")
        for match in matches:
            found |= dict.fromkeys(_located(file) for file in (_walk(match) if match.is_dir() else [match]))
    own = {Path(f"{_located(file)}{ending}") for file in own_files for ending in ("", ".wal", ".lock")}
    files = [file for file in found if file not in own]
    if not files:
        raise UsageError(f"There are no documents in {', '.join(map(str, sources)) or 'an empty list of sources'}.")
    return files


def read_documents(files: Sequence[Path], settings: Settings) -> Iterator[Document]:
    home = _located(settings.db).parent
    for path in files:
        # Relative to the database, so that the name stays the same wherever the command is run from.
        source = cleaned((path.relative_to(home) if path.is_relative_to(home) else path).as_posix())
        rows = ROW_READERS.get(path.suffix.lower())
        if not rows or not os.path.isfile(path) or _needs_parser(path):
            yield read_file(path, source)
            continue
        try:
            row = None
            for row in rows(path, settings.text_column, settings.id_column):
                yield _row_document(source, row)
            if row is None:
                raise DocumentError("it has no rows")
        except (DocumentError, OSError) as error:
            yield _unreadable(source, error)


def read_file(path: Path, source: str) -> Document:
    """A file that is more than text is only fingerprinted here; `Parsers` opens it."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise DocumentError("it is not a readable file")
        needs_parser = _needs_parser(path)
        most = limits.MAX_FILE_BYTES if needs_parser else limits.MAX_TEXT_BYTES
        if path.stat().st_size > most:
            raise DocumentError(f"it is larger than {most // 1_000_000} MB")
        if not needs_parser:
            return Document(source, source, _file_text(path))
        with path.open("rb") as file:
            return Document(source, source, "", file=path, file_digest=hashlib.file_digest(file, "sha256").hexdigest())
    except (DocumentError, OSError) as error:
        return _unreadable(source, error)


def _needs_parser(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return kind_of(file.read(HEAD_BYTES), path.name) != "text"
    except OSError:
        return False  # Reported when it is read.


def _unreadable(source: str, error: Exception) -> Document:
    cause = f"it cannot be read ({error.strerror or error})" if isinstance(error, OSError) else str(error)
    return Document(source, source, "", cause)


def _located(path: Path) -> Path:
    return path.absolute().parent.resolve() / path.name


def _matching(pattern: str) -> list[Path]:
    return sorted(path for path in map(Path, glob.glob(pattern, recursive=True)) if not _is_clutter(path))


def _is_clutter(path: Path) -> bool:
    name = path.name.lower()
    return name.startswith((".", "~$")) or name in _CLUTTER or ".duckdb" in name


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder  # Reported as unreadable, like a file.
        return
    for entry in entries:
        if _is_clutter(entry):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in (*above, folder.resolve()):
            yield from _walk(entry, (*above, folder.resolve()))


def _file_text(path: Path) -> str:
    text = visible_text(decoded(path.read_bytes()), path.name)
    if not text.strip():
        raise DocumentError("it is empty")
    return text


def _row_document(source: str, row: TextRow) -> Document:
    given = int(row.id) if isinstance(row.id, float) and row.id.is_integer() else row.id
    name = ("" if given is None else cleaned(str(given)).strip()) or f"{source}#{row.number}"
    if row.error or isinstance(row.text, dict | list):
        return Document(name, source, "", cleaned(row.error or f"the text of row {row.number} is not a string"))
    text = "" if row.text is None else cleaned(str(row.text))
    return Document(name, source, text, None if text.strip() else f"the text of row {row.number} is empty")

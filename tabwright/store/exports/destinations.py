"""Send the tables where the user wants them: to files, to a URL, or to a copy that is kept up to date."""

from pathlib import Path
from typing import Any

from tabwright.core.errors import UsageError
from tabwright.core.remote import is_url
from tabwright.store.exports.export import Contents, export_database, export_to_url


def export_tables(
    db: Path,
    *,
    format: str | None = None,
    out: str | Path | None = None,
    to: str | Path | None = None,
    contents: Contents = Contents(),  # noqa: B008
    overwrite: bool = False,
) -> Any:
    """Export in a `format` to `out` and return what was written, or bring the copy `to` up to date and count that."""
    if contents.min_confidence is not None and not 0 <= contents.min_confidence <= 1:
        raise UsageError("--min-confidence takes a number from 0 to 1.")
    if contents.precision is not None and not 0 < contents.precision < 1:
        raise UsageError("--precision takes a number between 0 and 1, such as 0.98.")
    if contents.precision and (contents.min_confidence is not None or (format or "").lower() == "dataset"):
        raise UsageError("--precision goes with neither --min-confidence nor the format dataset.")
    if to and not out and format in (None, "parquet"):
        from tabwright.store.exports.syncing import sync

        return sync(db, str(to), contents, overwrite)
    if to or not format or out is None:
        raise UsageError("Give either --format and --out, or --to.")
    if is_url(out):
        return export_to_url(db, format.lower(), str(out), contents, overwrite)
    return export_database(db, format.lower(), Path(out).expanduser(), contents, overwrite)

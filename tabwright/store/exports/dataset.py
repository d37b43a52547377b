"""The reviewed documents as a dataset that `eval`, `optimize` and `learn` take."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabwright.core.duck import Connection, as_dicts
from tabwright.core.errors import UsageError
from tabwright.core.files import overwrite_error, write_files
from tabwright.core.records import record_of
from tabwright.core.saved import json_in, write_json
from tabwright.core.schema import Schema
from tabwright.readers.sources import original_file
from tabwright.store.decisions.corrections import APPLIES, WAITING
from tabwright.store.decisions.editing import UNREVIEWED
from tabwright.store.rows import stored_rows

TEST_SHARE = 5
"""One document in so many goes into the test split."""
MARK = ".reviewed"
SPLIT_DIGITS = 8
"""So many of a digest's last digits decide the split."""
FILE_NAME_LENGTH = 16


def reviewed_documents(
    connection: Connection, schema: Schema, only: Sequence[str] | None = None
) -> list[dict[str, Any]]:
    """Return the documents in which every value is reviewed and no decision waits, each with its `record`."""
    among = "($only::VARCHAR[] IS NULL OR document IN (SELECT unnest($only::VARCHAR[])))"
    query = f"""SELECT id, source, text, digest FROM _documents
               WHERE NOT stale AND id IN (SELECT document FROM _corrections own WHERE {APPLIES} AND {among})
               AND id NOT IN (SELECT document FROM _cells WHERE {among} AND {UNREVIEWED})
               AND id NOT IN (SELECT document FROM {WAITING})
               ORDER BY digest, id"""
    documents = as_dicts(connection, query, {"only": only and list(only)})
    roots = stored_rows(connection, schema, [document["id"] for document in documents]) if documents else {}
    return [document | {"record": record_of(roots[document["id"]])} for document in documents]


def write_dataset(connection: Connection, schema: Schema, db: Path, out: Path, overwrite: bool) -> list[Path]:
    """Write the fully reviewed documents as a dataset, and return its files.

    A document's content decides its split, so that it stays there as the review goes on.
    """
    documents = reviewed_documents(connection, schema)
    if not documents:
        raise UsageError(f"{db} has no document whose every value is reviewed; see Accept document in the review.")
    if out.is_file():
        raise UsageError(f"{out} is a file; give --out a folder.")
    if not overwrite and out.is_dir() and any(out.iterdir()):
        _check_unedited(out)
    tested = {
        document["digest"] for document in documents if int(document["digest"][-SPLIT_DIGITS:], 16) % TEST_SHARE == 0
    }
    if len(tested) in (0, len({document["digest"] for document in documents})):
        tested = {documents[0]["digest"]} - {documents[-1]["digest"]}
    write_files({} if (out / MARK).exists() else {out / MARK: b""})
    splits = {"train": "", "test": ""}
    for document in documents:
        content = {"text": document["text"]}
        if file := original_file(db, document["source"], document["digest"]):
            content = {"file": f"files/{document['digest'][:FILE_NAME_LENGTH]}{file.suffix}"}
            write_files({out / content["file"]: file.read_bytes()})
        line = json.dumps({"id": document["id"], **content, "record": document["record"]}, ensure_ascii=False)
        splits["test" if document["digest"] in tested else "train"] += f"{line}\n"
    files = {out / "schema.json": json.dumps(schema.source, indent=2, ensure_ascii=False)}
    files |= {out / f"{name}.jsonl": lines for name, lines in splits.items()}
    write_files({path: text.encode() for path, text in files.items()})
    write_json(out / MARK, {path.name: _digest(path) for path in files})
    return list(files)


def _check_unedited(out: Path) -> None:
    if not (out / MARK).exists():
        raise overwrite_error(out, "holds other files")
    for name, digest in (json_in(out / MARK) or {}).items():
        if (out / name).is_file() and _digest(out / name) != digest:
            raise overwrite_error(out / name, "has been edited since it was exported")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

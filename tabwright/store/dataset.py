"""The reviewed documents as a dataset that `eval`, `optimize` and `learn` take."""

import json
from pathlib import Path
from typing import Any

from tabwright.core.duck import Connection, as_dicts, table_names
from tabwright.core.errors import UsageError
from tabwright.core.files import write_files
from tabwright.core.records import record_of
from tabwright.core.schema import Schema
from tabwright.readers.sources import original_file
from tabwright.store.editing import UNREVIEWED
from tabwright.store.rows import stored_rows

TEST_SHARE = 5
MARK = ".reviewed"


def reviewed_documents(connection: Connection, schema: Schema, only: str | None = None) -> list[dict[str, Any]]:
    """Those of which a person has vouched for every value, each with its `record`."""
    query = f"""SELECT id, source, text, digest FROM _documents
               WHERE id IN (SELECT document FROM _corrections
                            WHERE undone IS NULL AND ($only IS NULL OR document = $only))
               AND id NOT IN (SELECT document FROM _cells WHERE ($only IS NULL OR document = $only)
                              AND {UNREVIEWED})
               ORDER BY digest, id"""
    documents = as_dicts(connection, query, {"only": only}) if "_corrections" in table_names(connection) else []
    roots = stored_rows(connection, schema, [document["id"] for document in documents]) if documents else {}
    return [document | {"record": record_of(roots[document["id"]])} for document in documents]


def write_dataset(connection: Connection, schema: Schema, db: Path, out: Path) -> list[Path]:
    """A document's content decides its split, so that it stays there as the review goes on."""
    documents = reviewed_documents(connection, schema)
    if not documents:
        raise UsageError(f"{db} has no document whose every value is reviewed; Shift+A in the review accepts the rest.")
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not (out / MARK).exists()):
        raise UsageError(f"{out} holds other files; give --out a new folder.")
    tested = {d["digest"] for d in documents if int(d["digest"][-8:], 16) % TEST_SHARE == 0}
    if len(tested) in (0, len({document["digest"] for document in documents})):
        tested = {documents[0]["digest"]} - {documents[-1]["digest"]}
    write_files({out / MARK: b""})
    splits = {"train": "", "test": ""}
    for document in documents:
        content = {"text": document["text"]}
        if file := original_file(db, document["source"], document["digest"]):
            content = {"file": f"files/{document['digest'][:16]}{file.suffix}"}
            write_files({out / content["file"]: file.read_bytes()})
        line = json.dumps({"id": document["id"], **content, "record": document["record"]}, ensure_ascii=False)
        splits["test" if document["digest"] in tested else "train"] += f"{line}\n"
    files = {out / "schema.json": json.dumps(schema.source, indent=2, ensure_ascii=False)}
    files |= {out / f"{name}.jsonl": lines for name, lines in splits.items()}
    write_files({path: text.encode() for path, text in files.items()})
    return list(files)

"""A mail's attachments and a ZIP archive's members, each as a document with a parent."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tabwright.core import limits
from tabwright.core.decoding import cleaned
from tabwright.core.document import Document
from tabwright.core.errors import DocumentError
from tabwright.core.files import safe_suffix
from tabwright.core.settings import Settings
from tabwright.readers.kinds import HEAD_BYTES, kind_of, office_format
from tabwright.readers.listing import is_clutter
from tabwright.readers.mail import Mail
from tabwright.readers.outlook import as_mime
from tabwright.readers.reading import cause_of
from tabwright.readers.sources import documents_in

MOST_MEMBERS = 100_000


def unpacked(file: Path, source: str, settings: Settings, folder: Path) -> Iterator[Document]:
    """Yield the documents of a file and of everything packed in it.

    Members are written to `folder`, under names that we make up.
    """
    room, count = limits.MAX_UNPACKED_BYTES, 0

    def documents(file: Path, name: str, parent: str | None, depth: int) -> Iterator[Document]:
        nonlocal room, count
        if not (kind := _container_kind(file, name)):
            for found in documents_in(file, name, settings):
                is_whole = found.id.startswith(name) or not parent
                yield replace(found, id=found.id if is_whole else f"{name}#{found.id}", source=source, parent=parent)
            return
        try:
            limits.check(depth, limits.MAX_NESTED_MAILS, "archives or mails one inside the other")
            mail = None if kind == "zip" else Mail(as_mime(file.read_bytes()) if kind == "msg" else file.read_bytes())
            if mail and (text := mail.text(lambda picture: "")).strip():
                yield Document(name, source, text, parent=parent)
            for at, (member, content) in enumerate(mail.attachments() if mail else _members(file, room)):
                member_name = f"{name}#{cleaned(member)}"
                if isinstance(content, str):
                    yield Document(member_name, source, "", content, parent=name)
                    continue
                room, count = room - len(content), count + 1
                limits.check(limits.MAX_UNPACKED_BYTES - room, limits.MAX_UNPACKED_BYTES, "bytes unpacked")
                limits.check(count, MOST_MEMBERS, "members")
                ending = safe_suffix(member)
                copy = folder / (hashlib.sha256(f"{at} {member_name}".encode()).hexdigest() + ending)
                if not copy.exists():  # An earlier pass may be reading it.
                    copy.write_bytes(content)
                yield from documents(copy, member_name, name, depth + 1)
        except Exception as error:  # Each library has errors of its own for a damaged file.
            yield Document(name, source, "", cause_of(error), parent=parent)

    return documents(file, source, None, 0)


def _container_kind(file: Path, name: str) -> str | None:
    """Return `zip`, `mail` or `msg` for a file that holds others.

    Return None for any other file, and for one that cannot be read, which is reported later.
    """
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= limits.MAX_FILE_BYTES:
            with file.open("rb") as opened:
                kind = kind_of(opened.read(HEAD_BYTES), name)
            try:
                exact_kind = office_format(file.read_bytes()) if kind in ("zip", "old office") else kind
            except (DocumentError, zipfile.BadZipFile):
                exact_kind = kind
            return exact_kind if exact_kind in ("zip", "mail", "msg") else None
    return None


def _members(file: Path, room: int) -> Iterator[tuple[str, bytes | str]]:
    """Yield the name of each member of an archive, with its content or the reason why that cannot be had."""
    with zipfile.ZipFile(file) as archive:
        members = [entry for entry in archive.infolist() if not entry.is_dir()]
        size = limits.MAX_UNPACKED_BYTES - room + sum(entry.file_size for entry in members)
        limits.check(size, limits.MAX_UNPACKED_BYTES, "bytes unpacked")
        for member in (
            entry
            for entry in members
            if not any(is_clutter(part) for part in entry.filename.split("/") if part.strip("."))
        ):
            try:
                yield member.filename, "it is password-protected" if member.flag_bits & 1 else archive.read(member)
            except Exception as error:
                yield member.filename, cause_of(error)

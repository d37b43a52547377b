"""Files behind a web address, or a URL that fsspec knows, such as s3://bucket/folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tabwright.core import extras
from tabwright.core.errors import DocumentError, TabwrightError, UsageError
from tabwright.core.web import is_web_address, web_download, web_stamp

_URL = re.compile(r"[a-z][a-z0-9+.-]+://")
_VERSION_KEYS = ("ETag", "etag", "md5Hash", "LastModified", "last_modified", "updated", "mtime", "created")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.match(source))


def without_credentials(text: str) -> str:
    """Remove `user:password@` from each URL in a text, and also a web address's query, which may be a signature."""
    return re.sub(r"(?<=://)[^/\s]+@", "", re.sub(r"(https?://[^\s?]*)\?\S*", r"\1", text))


@contextmanager
def file_system(url: str) -> Iterator[tuple[Any, str]]:
    """Yield the file system of a URL and the path within it. A failure within this context becomes our own error."""
    import fsspec

    shown = without_credentials(url)
    try:
        yield fsspec.url_to_fs(url, use_listings_cache=False)
    except TabwrightError:
        raise
    except ImportError as error:
        if url.startswith("s3"):
            extras.require("s3", shown)
        raise UsageError(f"{shown} needs another package: {error}.") from None
    except Exception as error:  # Each store's client has errors of its own.
        cause = without_credentials(str(error)) or type(error).__name__
        raise TabwrightError(f"{shown} cannot be used: {cause}.") from None


def has_folders(system: Any) -> bool:
    """Tell whether folders must be made before a file is put in them. An object store has none."""
    protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
    return "file" in protocols or "sftp" in protocols


def stamp_of(details: dict[str, Any]) -> str | None:
    """Make of a file's details a text that changes when the file does, or None if its store gives no such thing."""
    version = next((details[key] for key in _VERSION_KEYS if details.get(key)), None)
    return f"{details.get('size')} {version}" if version else None


def remote_files(url: str) -> list[tuple[str, str | None]]:
    """List the files that a URL names, each with its own URL and its stamp."""
    if is_web_address(url):
        return [(url, web_stamp(url))]
    with file_system(url) as (system, path):
        is_pattern = "*" in path or "[" in path
        found = system.glob(path, detail=True) if is_pattern else system.find(path, detail=True)
        scheme, authority = re.match(r"([^:]+://)([^/]*)", url).groups()  # type: ignore[union-attr]
        # Some systems' paths hold the bucket or the whole URL, and some only what follows the host.
        if is_url(path):
            prefix = ""
        elif not authority or path.lstrip("/").startswith(authority):
            prefix = scheme
        else:
            prefix = scheme + authority
        files = []
        for name, details in sorted(found.items()):
            if details["type"] == "file" and not name.endswith("/"):
                within = name.lstrip("/") if authority and prefix == scheme else name
                files.append((prefix + within, stamp_of(details)))
    if not files:
        raise UsageError(f"No file or folder matches {without_credentials(url)!r}.")
    return files


def download(url: str, file: Path) -> None:
    if is_web_address(url):
        try:
            web_download(url, file)
        except DocumentError as error:
            raise TabwrightError(without_credentials(str(error))) from None
        return
    with file_system(url) as (system, path):
        system.get_file(path, str(file))


def upload(file: Path, url: str) -> None:
    with file_system(url) as (system, path):
        if has_folders(system):
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
        system.put_file(str(file), path)

"""Documents at http:// and https:// addresses. An address is one file: no link in it is followed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tabwright.core import limits
from tabwright.core.errors import DocumentError

if TYPE_CHECKING:
    import httpx

SECONDS = 60


def is_web_address(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def web_stamp(url: str) -> str | None:
    """Return a text that changes when the file does, if the server gives one.

    An address that fails gives None, and is reported at its download.
    """
    try:
        with _response(url) as response:  # Signed addresses refuse HEAD.
            version: str | None = response.headers.get("etag") or response.headers.get("last-modified")
            return version
    except DocumentError:
        return None


def web_download(url: str, file: Path) -> None:
    """Save what is at an address as a file, unless it is larger than the limit."""
    with _response(url) as response, file.open("wb") as copy:
        length = response.headers.get("content-length", "")
        limits.check(int(length) if length.isdecimal() else 0, limits.MAX_FILE_BYTES, "bytes")
        for chunk in response.iter_bytes():
            copy.write(chunk)
            limits.check(copy.tell(), limits.MAX_FILE_BYTES, "bytes or more")


@contextmanager
def _response(url: str) -> Iterator["httpx.Response"]:
    import httpx

    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=SECONDS) as response:
            if not response.is_success:
                raise DocumentError(f"the server answered {response.status_code} {response.reason_phrase}".strip())
            yield response
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise DocumentError(f"it cannot be downloaded ({str(error) or type(error).__name__})") from None

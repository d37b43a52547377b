"""Find the stored documents of a file that its present parts replace, as when a PDF is split in another way."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from tabwright.readers.sources import UNKNOWN_DIGEST
from tabwright.store.writer import Stored


class EarlierParts(NamedTuple):
    """The documents that one file gave in earlier runs, and gives no more."""

    replaced: list[str]
    """The documents that go once the file's present parts have been read."""
    in_doubt: list[str]
    """The documents that came from something that cannot be read now. They stay stored."""


def earlier_parts(
    source: str, missing: Mapping[str, Stored], contents: Collection[str], unreadable: Mapping[str, str]
) -> EarlierParts:
    """Sort the stored documents that are `missing` from a file which has just been read.

    `contents` are the digests of its present documents, and `unreadable` has the id and digest of each that failed.
    A row of a table is no part: only `--prune` removes it, unless it is still there under another number.
    """
    found = EarlierParts([], [])
    if unreadable.get(source) == UNKNOWN_DIGEST:
        return found
    # A line that cannot be read may be any row of its table.
    closed = tuple({re.sub(r"#\d+$", "", name) + "#" for name in unreadable})
    for name, earlier in missing.items():
        if earlier.has_parent or name == source:
            (found.in_doubt if name.startswith(closed) else found.replaced).append(name)
        elif name.startswith(f"{source}#") and earlier.digest in contents:
            found.replaced.append(name)
    return found

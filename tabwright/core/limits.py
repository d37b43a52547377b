"""The most that one file may hold. Each is checked before the memory is spent."""

from tabwright.core.errors import DocumentError

MAX_TEXT_BYTES = 50_000_000
MAX_FILE_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_MEMORY_BYTES = 6_000_000_000
MAX_PAGES = 5000
MAX_PIXELS = 150_000_000
MAX_CELLS = 2_000_000
MAX_TABLE_COLUMNS = 5000
MAX_NESTED_MAILS = 5


def check(count: int, limit: int, unit: str) -> None:
    """Refuse a document that has more of some unit, such as pages, than the limit allows."""
    if count > limit:
        raise DocumentError(f"it has {count:,} {unit}, and the limit is {limit:,}")

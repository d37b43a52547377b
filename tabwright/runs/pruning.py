"""Guard `--prune` against a source that only looks empty, as an unmounted or half-synced one does."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from tabwright.core.errors import TabwrightError
from tabwright.store.writer import Stored

FEWEST_OF_A_PART = 3
"""Fewer documents may go from a folder or file within a source, even if they are all that it had."""


def check_prune(stored: Mapping[str, Stored], lost: Collection[str], given: Collection[str], confirmed: int) -> None:
    """Refuse a prune that would take most of a folder or file, unless the user has confirmed so many.

    `lost` are the documents to prune whose content is nowhere else, and `given` the names of the run's folders.
    """
    if len(lost) <= confirmed:
        return
    losses = _by_place(Counter(stored[name].source for name in lost))
    totals = _by_place(Counter(earlier.source for earlier in stored.values()))
    folders = {str(PurePosixPath(name)) for name in given}
    for place, count in losses.most_common():
        if 2 * count > totals[place] and (place in folders or count >= FEWEST_OF_A_PART):
            raise TabwrightError(
                f"--prune would remove {count:,} of the {totals[place]:,} documents of {place.replace(':/', '://')}, "
                f"so nothing was done. If they are really gone, add --confirm-prune {len(lost)}."
            )


def _by_place(by_source: Counter[str]) -> Counter[str]:
    counts = Counter[str]()
    for source, count in by_source.items():
        counts.update(dict.fromkeys(_places(source), count))
    return counts


def _places(source: str) -> Iterator[str]:
    """Yield the file itself, and each folder above it."""
    path = PurePosixPath(source)
    return map(str, (path, *path.parents))

"""Temporary folders for the copies of a user's tables and documents. None outlasts the process that made it."""

import atexit
import shutil
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock

from tabwright.core.errors import TabwrightError
from tabwright.core.privacy import private_folder

PREFIX = "tabwright-tables-"
_starting = threading.Lock()


class WorkingFolder:
    """A private folder that is removed as soon as nothing refers to this object."""

    def __init__(self, name: str) -> None:
        try:
            with _starting:
                copies, _ = _folder_of_process()
            self.path = Path(tempfile.mkdtemp(prefix=f"{name}.", dir=private_folder(copies)))
        except OSError as error:
            raise TabwrightError(f"The temporary folder cannot be written: {error.strerror}; set TMPDIR.") from None
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@atexit.register
def remove_working_folders() -> None:
    """Remove all that this process has made. A command that may end without Python's own cleanup calls this first."""
    if _folder_of_process.cache_info().currsize:
        copies, lock = _folder_of_process()
        _folder_of_process.cache_clear()
        lock.release()
        shutil.rmtree(copies.parent, ignore_errors=True)


@cache
def _folder_of_process() -> tuple[Path, BaseFileLock]:
    """Make the folder that holds this process's working folders, and take the lock that shows it to be alive."""
    root = Path(tempfile.mkdtemp(prefix=PREFIX)).absolute()
    lock = FileLock(root / "lock", thread_local=False)
    lock.acquire()
    _remove_abandoned(root)
    return root / "copies", lock


def _remove_abandoned(root: Path) -> None:
    """Remove what killed processes of this user left. A process makes `copies` only once it holds its lock."""
    for other in root.parent.glob(f"{PREFIX}*"):
        with suppress(OSError):  # A lock that is held raises `Timeout`, which is one.
            if other.lstat().st_uid == root.stat().st_uid and (other / "copies").is_dir():
                FileLock(other / "lock").acquire(blocking=False).lock.release()
                shutil.rmtree(other)

"""Ask Linux to confine this process for good: Landlock for files, and seccomp for everything else.

Landlock alone lets through sockets, signals and chmod, and neither binds a thread that already runs.
"""

import ctypes
import errno
import os
import signal
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _NO_NEW_PRIVILEGES = 444, 445, 446, 38
_READ_FILE, _READ_FOLDER = 1 << 2, 1 << 3
_WRITE_FILE, _REMOVE_FILE, _MAKE_FILE, _TRUNCATE = 1 << 1, 1 << 5, 1 << 8, 1 << 14
_CLONE_THREAD, _END_WITH_PARENT = 0x10000, 1
_CALLS = """read pread64 readv write pwrite64 writev close lseek fstat stat lstat newfstatat statx fstatfs statfs
    access faccessat faccessat2 readlink readlinkat getdents64 getcwd dup dup2 dup3 pipe2 poll ppoll fadvise64
    mmap mprotect munmap mremap madvise brk mbind get_mempolicy futex rseq set_robust_list membarrier
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group
    sched_getaffinity sched_yield getcpu getpid gettid getuid geteuid getgid getegid getrandom getrusage getrlimit
    sysinfo uname times clock_gettime clock_getres gettimeofday nanosleep clock_nanosleep"""
_CALLS_FOR_SPILLING = "open openat ftruncate unlink unlinkat fsync fdatasync fallocate"


class UnavailableError(Exception):
    """This system cannot confine a process, for the reason given."""


def confine(readable: Sequence[str], writable: str | None) -> None:
    """Leave this process only the reading of these paths, the writing of one folder, and harmless system calls."""
    if sys.platform != "linux":
        raise UnavailableError("it is not Linux")
    ctypes.CDLL(None).prctl(_END_WITH_PARENT, signal.SIGKILL, 0, 0, 0)
    try:
        import pyseccomp
    except (ImportError, RuntimeError, OSError):
        raise UnavailableError("the library libseccomp is not installed") from None
    _restrict_files(readable, writable)
    only = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
    for call in _CALLS.split() + (_CALLS_FOR_SPILLING.split() if writable else []):
        with suppress(OSError, ValueError):  # Not every processor has every call.
            only.add_rule(pyseccomp.ALLOW, call)
    for call, position, mask, value in [
        ("clone", 0, _CLONE_THREAD, _CLONE_THREAD),
        ("prlimit64", 2, 2**64 - 1, 0),  # Reading a limit, never setting one.
        # Early Landlock does not see that opening a file can empty it.
        *([] if writable else [("open", 1, os.O_TRUNC, 0), ("openat", 2, os.O_TRUNC, 0)]),
        ("fcntl", 1, 2**32 - 4, 0),  # Duplicating a descriptor and its flags; not locks or signals.
    ]:
        with suppress(OSError, ValueError):
            only.add_rule(pyseccomp.ALLOW, call, pyseccomp.Arg(position, pyseccomp.MASKED_EQ, mask, value))
    for call in ("clone3", "ioctl"):  # Callers have a way on from these errors.
        only.add_rule(pyseccomp.ERRNO(errno.ENOSYS if call == "clone3" else errno.ENOTTY), call)
    try:
        only.load()
    except OSError:
        raise UnavailableError("its kernel refuses seccomp") from None


def _restrict_files(readable: Sequence[str], writable: str | None) -> None:
    """Have Landlock close all files to this process but these."""
    libc = ctypes.CDLL(None, use_errno=True)
    version = libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 1:
        raise UnavailableError("its kernel has no Landlock, which needs Linux 5.13 or later")
    handled = (1 << {1: 13, 2: 14}.get(version, 15)) - 1
    rules = libc.syscall(_CREATE_RULESET, struct.pack("=Q", handled), ctypes.c_size_t(8), 0)
    rights = {path: _READ_FILE | _READ_FOLDER * os.path.isdir(path) for path in readable}
    if writable:
        rights[writable] = _READ_FILE | _READ_FOLDER | _WRITE_FILE | _REMOVE_FILE | _MAKE_FILE | _TRUNCATE
    for path, allowed in rights.items():
        with suppress(OSError):
            # The descriptor of /proc/self stays open, or the kernel may forget the folder that the rule is for.
            target = os.open(path, os.O_PATH)
            libc.syscall(_ADD_RULE, rules, 1, struct.pack("=Qi", allowed & handled, target), 0)
    if libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0) or libc.syscall(_RESTRICT_SELF, rules, 0):
        raise UnavailableError(f"its kernel refuses Landlock ({os.strerror(ctypes.get_errno())})")
    os.close(rules)

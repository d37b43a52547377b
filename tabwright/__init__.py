"""Turn documents into typed tables in which every cell points at its source."""

from tabwright.api import (
    Result,
    ask,
    eval,
    export,
    extract,
    learn,
    memory_add,
    memory_forget,
    memory_list,
    optimize,
    status,
)
from tabwright.core.answer import Answer
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.privacy import switch_off_telemetry

# Nothing above imports a library that reports home; the verbs import those when they are called.
switch_off_telemetry()

__all__ = [
    "Answer",
    "Result",
    "TabwrightError",
    "UsageError",
    "ask",
    "eval",
    "export",
    "extract",
    "learn",
    "memory_add",
    "memory_forget",
    "memory_list",
    "optimize",
    "status",
]

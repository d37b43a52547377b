"""Turn documents into typed tables in which every cell points at its source."""

from tabwright.api import Result, export, extract, status
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.privacy import switch_off_telemetry

# Nothing above imports a library that reports home; the verbs import those when they are called.
switch_off_telemetry()

__all__ = ["Result", "TabwrightError", "UsageError", "export", "extract", "status"]

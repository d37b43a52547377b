"""A user's own tools: typed Python functions with a docstring."""

import inspect
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tabwright.core.errors import UsageError

Tool = Callable[..., Any]
BUILT_IN = ("search", "sql", "rebuild", "vision", "knowledge", "examples", "labels", "table", "finish")


def load_tools(given: Sequence[Tool | str]) -> list[Tool]:
    """Load and check the user's tools. Each is given as a function, or as `FILE:NAME` of one."""
    tools = [_named(tool) if isinstance(tool, str) else tool for tool in given]
    taken = set(BUILT_IN)
    for tool in tools:
        name = getattr(tool, "__name__", repr(tool))
        if not callable(tool) or not name.isidentifier() or not inspect.getdoc(tool):
            raise UsageError(f"The tool {name} must be a function with a docstring that says what it does.")
        parameters = inspect.signature(tool).parameters.values()
        if untyped := [parameter.name for parameter in parameters if parameter.annotation is parameter.empty]:
            raise UsageError(f"The parameter {untyped[0]} of the tool {name} needs a type.")
        if name in taken:
            raise UsageError(f"There is already a tool called {name}; rename the function.")
        taken.add(name)
    return tools


def fingerprint(tool: Tool) -> str:
    """Return a text that changes when a tool does: its source, or else its signature and docstring."""
    try:
        return inspect.getsource(tool)
    except (OSError, TypeError):
        return f"{tool.__name__}{inspect.signature(tool)} {inspect.getdoc(tool)}"


def _named(reference: str) -> Tool:
    file, _, name = reference.rpartition(":")
    if not file or not Path(file).expanduser().is_file():
        raise UsageError(f"--tool takes a Python file and a function in it, such as tools.py:lookup, not {reference}.")
    try:
        tool: Tool | None = runpy.run_path(str(Path(file).expanduser())).get(name)
    except Exception as error:
        raise UsageError(f"{file} cannot be loaded: {type(error).__name__}: {error}") from error
    if tool is None:
        raise UsageError(f"{file} has no function {name}.")
    return tool

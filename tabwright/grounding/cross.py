"""Hold rows to the rules across their fields."""

from collections.abc import Iterator, Mapping
from typing import Any

from tabwright.core.extraction import Fault, Finding, Row
from tabwright.core.rules import Rule, parse_rule
from tabwright.core.schema import Table
from tabwright.grounding.validators import refusals


def rules_of(table: Table) -> list[Rule]:
    return [parse_rule(text) for text in table.rules]


def holds(rule: Rule, row: Row, changed: Mapping[str, Any] | None = None) -> bool | None:
    """Whether a row keeps a rule, or None if that cannot be told. `changed` has values to try in place of its own."""
    values = {name: cell.value for name, cell in row.cells.items()}
    for table in row.table.children:
        rows = [child for child in row.rows_of(table) if not child.empty]
        for column in table.columns:
            if (name := f"{table.name}.{column.name}") in rule.columns:
                values[name] = [cell.value if (cell := child.cells.get(column.name)) else None for child in rows]
    return rule.holds(values | dict(changed or {}))


def broken_rules(root: Row, model: Any = None) -> Iterator[Finding]:
    """Yield a finding for each rule that a record breaks.

    The field at fault is taken to be the one that the rule names first. `model` is the user's Pydantic class.
    """
    yield from refusals(model, root) if model else ()
    for row in root.walk():
        for rule in rules_of(row.table):
            if holds(rule, row) is False:
                shown = ", ".join(f"{name} is {row.cells[name].value}" for name in rule.fields)
                cause = f"it breaks the rule {rule.text}: {shown}"
                yield Finding(
                    Fault.BREAKS_RULE, row, rule.fields[0], cause, "Find the right value.", tuple(row.passages)
                )


def withhold_broken(root: Row, model: Any = None) -> None:
    """Withhold each value that breaks a rule across fields."""
    for finding in list(broken_rules(root, model)):
        if finding.target in finding.row.cells:
            finding.row.withhold(finding.target, finding.fault, finding.cause)

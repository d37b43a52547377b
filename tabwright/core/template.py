"""A template: the record as it should come out, with null for each value."""

from typing import Any

MAX_DEPTH = 50


def is_template(source: Any) -> bool:
    """Whether a JSON value is a template, which is made of nulls alone, as no JSON Schema is."""

    def only_nulls(node: Any, depth: int) -> bool:
        if isinstance(node, dict | list) and depth < MAX_DEPTH:
            return all(only_nulls(inner, depth + 1) for inner in (node.values() if isinstance(node, dict) else node))
        return node is None

    return isinstance(source, dict | list) and bool(source) and only_nulls(source, 0)


def schema_of_template(node: Any) -> dict[str, Any]:
    """Make the JSON Schema of a template. A template gives no types, so its values are text as printed."""
    if isinstance(node, dict):
        return {"type": "object", "properties": {name: schema_of_template(inner) for name, inner in node.items()}}
    if isinstance(node, list):
        return {"type": "array", "items": schema_of_template(node[0] if node else None)}
    return {"type": "string"}

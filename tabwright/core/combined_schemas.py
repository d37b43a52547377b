"""Merge the branches of a JSON Schema's `allOf`, `anyOf` and `oneOf` into the shapes that columns and tables have."""

from typing import Any

from tabwright.core.schema import Node

_STRICTER = {
    "minimum": max,
    "exclusiveMinimum": max,
    "minLength": max,
    "maximum": min,
    "exclusiveMaximum": min,
    "maxLength": min,
}
_NUMBERS = {"integer", "number"}
_SHAPES = "(shapes)"
"""Under this key, which no schema has, a merged node keeps its branches if no one column or table can hold them all."""


def type_of(value: Any) -> str:
    names = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
    return names.get(type(value), "object")


def types_of(node: Node) -> set[str]:
    """Return the types that it declares or implies. Empty if it allows any."""
    declared = node.get("type")
    if declared is not None:
        return {str(name).strip().lower() for name in (declared if isinstance(declared, list) else [declared])}
    if node.keys() & {"properties", "additionalProperties", "patternProperties"}:
        return {"object"}
    if node.keys() & {"items", "prefixItems"}:
        return {"array"}
    return set(map(type_of, node["enum"])) if isinstance(node.get("enum"), list) else set()


def all_of(parts: list[Node], where: str) -> Node:
    """Return a node with what all of them ask for. Of two descriptions, the later stands."""
    merged: Node = {}
    for part in parts:
        for keyword, value in part.items():
            merged[keyword] = _both(keyword, merged[keyword], value, where) if keyword in merged else value
    return merged


def any_of(branches: list[Node], where: str) -> Node:
    """Return a node that holds the values of each of them. `shapes_of` gives its lists, objects and values apart."""
    if not branches:
        raise ValueError(f"{where} allows no value at all")
    groups: dict[str, list[Node]] = {"array": [], "object": [], "value": []}
    for shape in (shape for branch in branches for shape in shapes_of(branch)):
        groups[form_of(shape)].append(shape)
    if groups["object"] and groups["value"] == [shape for shape in groups["value"] if not types_of(shape)]:
        groups["value"] = []  # A branch that only requires some of the fields.
    merged = [_joined(form, group) for form, group in groups.items() if group]
    return merged[0] if len(merged) == 1 else {_SHAPES: merged} if merged else {"type": "null"}


def shapes_of(node: Node) -> list[Node]:
    """Split a node into a list, an object and a plain value, as far as it allows each. Null alone has none."""
    if _SHAPES in node:
        shared = {keyword: value for keyword, value in node.items() if keyword not in (_SHAPES, "type")}
        return [shared | shape | _descriptions([shared, shape]) for shape in node[_SHAPES]]
    types = types_of(node)
    forms: list[list[str]] = [[name] for name in ("array", "object") if name in types]
    forms += [plain] if (plain := sorted(types - {"array", "object", "null"})) else []
    return [node | {"type": form} for form in forms] if types else [node]


def form_of(shape: Node) -> str:
    """Return "array", "object" or "value"."""
    return next((name for name in ("array", "object") if name in types_of(shape)), "value")


def _joined(form: str, shapes: list[Node]) -> Node:
    """Return one node for several of the same form."""
    if len(shapes) == 1:
        return shapes[0]
    shared = {key: value for key, value in shapes[0].items() if all(shape.get(key) == value for shape in shapes)}
    shared |= _descriptions(shapes)
    if form == "array":
        return shared | {"items": {"anyOf": [items_of(shape) for shape in shapes]}}
    if form == "object":  # The fields of all, each of which may be absent.
        names = dict.fromkeys(name for shape in shapes for name in _fields(shape))
        fields = {
            name: {"anyOf": [_fields(shape)[name] for shape in shapes if name in _fields(shape)]} for name in names
        }
        return shared | (
            {"properties": fields} if fields else {"additionalProperties": {"anyOf": list(map(values_of, shapes))}}
        )
    if all(isinstance(shape.get("enum"), list) for shape in shapes):
        options = [option for shape in shapes for option in shape["enum"]]
        shared["enum"] = [option for at, option in enumerate(options) if option not in options[:at]]
    types = {name for shape in shapes for name in types_of(shape)}
    if types == {"string"} and {str(shape.get("format")) for shape in shapes} == {"date", "date-time"}:
        shared["format"] = "date-time"
    return shared | ({"type": sorted(types)} if types else {})


def items_of(array: Node) -> Any:
    """Return the schema of an array's items. Those of a tuple may each have any of its types."""
    listed = array.get("prefixItems", array.get("items"))
    return {"anyOf": listed} if isinstance(listed, list) and listed else array.get("items") or {}


def values_of(mapping: Node) -> Any:
    """Return the schema of the values of an object that names none of its keys."""
    patterns = mapping.get("patternProperties")
    given = [*(patterns.values() if isinstance(patterns, dict) else ()), mapping.get("additionalProperties")]
    schemas = [schema for schema in given if isinstance(schema, dict)]
    return {"anyOf": schemas} if schemas else {}


def _descriptions(nodes: list[Node]) -> Node:
    texts = dict.fromkeys(str(node["description"]) for node in nodes if node.get("description"))
    return {"description": " ".join(texts)} if texts else {}


def _fields(node: Node) -> Node:
    fields = node.get("properties")
    return fields if isinstance(fields, dict) else {}


def _both(keyword: str, first: Any, second: Any, where: str) -> Any:
    if first == second:
        return first
    if keyword == "properties" and isinstance(first, dict) and isinstance(second, dict):
        return first | second | {name: {"allOf": [first[name], second[name]]} for name in first if name in second}
    if keyword == "items":
        return {"allOf": [first, second]}
    if keyword == "type":
        first_types, second_types = types_of({"type": first}), types_of({"type": second})
        common = first_types & second_types or ({"integer"} if first_types | second_types >= _NUMBERS else set())
        if not common:
            raise ValueError(f"{where} must be of two types at once")
        return sorted(common)
    if keyword in _STRICTER and {type_of(first), type_of(second)} <= _NUMBERS:
        return _STRICTER[keyword](first, second)
    if keyword == "pattern":
        return rf"\A(?=[\s\S]*?(?:{first}))(?=[\s\S]*?(?:{second}))"
    if isinstance(first, list) and isinstance(second, list) and keyword != "x-key":
        if keyword != "enum":
            return first + [item for item in second if item not in first]
        if common_options := [option for option in first if option in second]:
            return common_options
        raise ValueError(f"{where} allows no value at all")
    return second

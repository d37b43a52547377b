"""Merge the branches of a JSON Schema's `allOf`, `anyOf` and `oneOf` into the one shape that a column or table has."""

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


def type_of(value: Any) -> str:
    names = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
    return names.get(type(value), "object")


def types_of(node: Node) -> set[str]:
    """Those that it declares or implies. Empty if it allows any."""
    declared = node.get("type")
    if declared is not None:
        return {str(name).strip().lower() for name in (declared if isinstance(declared, list) else [declared])}
    if "properties" in node or "items" in node:
        return {"object" if "properties" in node else "array"}
    return set(map(type_of, node["enum"])) if isinstance(node.get("enum"), list) else set()


def all_of(parts: list[Node], where: str) -> Node:
    """What all of them ask for. Of two descriptions, the later stands."""
    merged: Node = {}
    for part in parts:
        for keyword, value in part.items():
            merged[keyword] = _both(keyword, merged[keyword], value, where) if keyword in merged else value
    return merged


def any_of(branches: list[Node], where: str) -> Node:
    """A shape that holds the values of each of them."""
    real = [branch for branch in branches if types_of(branch) != {"null"}]
    if len(real) == 1:
        return real[0]
    types = {name for branch in real for name in types_of(branch)} - {"null"}
    if real and all(isinstance(branch.get("enum"), list) for branch in real):
        options = [option for branch in real for option in branch["enum"]]
        return {"enum": [option for at, option in enumerate(options) if option not in options[:at]]}
    if [branch.get("type") for branch in real] == ["number", "string"]:
        return {**real[0], "format": "money"}  # How Pydantic writes a Decimal.
    if types == {"object"}:  # The fields of all, each of which may be absent.
        names = dict.fromkeys(name for branch in real for name in _fields(branch))
        fields = {name: [_fields(branch)[name] for branch in real if name in _fields(branch)] for name in names}
        return {"properties": {name: {"anyOf": own} for name, own in fields.items()}}
    if not real or (len(types) > 1 and types != _NUMBERS):
        raise ValueError(f"{where} allows several shapes, and a column has one")
    shared = {key: value for key, value in real[0].items() if all(branch.get(key) == value for branch in real)}
    if types == {"string"} and {str(branch.get("format")) for branch in real} == {"date", "date-time"}:
        shared["format"] = "date-time"
    if types == {"array"} and all("items" in branch for branch in real):
        shared["items"] = {"anyOf": [branch["items"] for branch in real]}
    return shared | ({"type": sorted(types)} if types else {})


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
        one, other = types_of({"type": first}), types_of({"type": second})
        common = one & other or ({"integer"} if one | other >= _NUMBERS else set())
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

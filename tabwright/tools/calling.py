"""A typed function as a model sees it, and as a model calls it."""

import inspect
import json
from collections.abc import Mapping
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from tabwright.core.errors import TabwrightError
from tabwright.tools.own import Tool

_JSON_TEXT = {"type": "string", "description": "JSON"}


class ToolError(Exception):
    """A call was wrong, or the tool failed. The message is for the model."""


class TypedTool:
    """A function that a model can call.

    `parameters` is a JSON Schema that every provider and grammar takes: all is required, and null is the default.
    """

    def __init__(self, function: Tool) -> None:
        self.name, self.description = function.__name__, " ".join((inspect.getdoc(function) or "").split())
        self._function, hints = function, get_type_hints(function, include_extras=True)
        self._declared = {
            name: parameter
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        lenient = ConfigDict(coerce_numbers_to_str=True)
        self._types = {
            name: TypeAdapter[Any](str, config=lenient) if hints.get(name, str) is str else TypeAdapter(hints[name])
            for name in self._declared
        }
        schemas = {name: kind.json_schema() for name, kind in self._types.items()}
        self._plain = {name: _plain(schema, schema.get("$defs", {})) for name, schema in schemas.items()}
        self.parameters = object_of({name: self._parameter(name) for name in self._declared})

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self._declared)}): {self.description}"

    def __call__(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
        """Call the tool, and return the validated arguments and the result as text, which is empty for None."""
        if unknown := arguments.keys() - self._declared.keys():
            raise ToolError(f"{self.name} has no argument {min(unknown)}")
        valid = {
            name: self._validated(name, arguments)
            for name, declared in self._declared.items()
            if arguments.get(name) is not None or declared.default is declared.empty
        }
        try:
            result = self._function(**valid)
        except TabwrightError:
            raise
        except Exception as error:
            raise ToolError(f"{self.name} failed: {type(error).__name__}: {error}") from error
        if result is None or isinstance(result, str):
            return valid, result or ""
        return valid, json.dumps(result, ensure_ascii=False, default=str)

    def _parameter(self, name: str) -> dict[str, Any]:
        schema, null = self._plain[name] or _JSON_TEXT, {"type": "null"}
        if self._declared[name].default is inspect.Parameter.empty or null in schema.get("anyOf", ()):
            return schema
        return {"anyOf": [schema, null]}

    def _validated(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if name not in arguments:
            raise ToolError(f"{self.name} needs the argument {name}")
        kind, value = self._types[name], arguments[name]
        try:
            is_json = not self._plain[name] and isinstance(value, str)
            return kind.validate_json(value) if is_json else kind.validate_python(value)
        except ValidationError as error:
            raise ToolError(f"the argument {name} of {self.name} is wrong: {error.errors()[0]['msg']}") from None


def object_of(properties: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON Schema of an object that has all these properties and no others."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any] | None:
    """Return the schema without references and bounds, or None if it needs more, as a dict or a recursive type does."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        others = {other: value for other, value in definitions.items() if other != name}
        return _plain(definitions[name], others) if name in definitions else None
    if "anyOf" in schema:
        options = [_plain(option, definitions) for option in schema["anyOf"]]
        return {"anyOf": options} if all(options) else None
    kind = schema.get("type", "string")
    if kind == "array":
        items = _plain(schema["items"], definitions) if "items" in schema else None
        return {"type": kind, "items": items} if items else None
    if kind == "object":
        properties = {name: _plain(value, definitions) for name, value in schema.get("properties", {}).items()}
        return object_of(properties) if properties and all(properties.values()) else None
    listed = {"enum": [schema["const"]]} if "const" in schema else {"enum": schema["enum"]} if "enum" in schema else {}
    note = schema.get("description") or schema.get("format")
    return {"type": kind} | listed | ({"description": note} if note else {})

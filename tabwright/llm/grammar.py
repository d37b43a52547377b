"""Turn the JSON Schema of a reply into a grammar for constrained decoding.

The runtime's own translation allows endless whitespace, lists and strings, in which a small model
gets stuck. This one fixes the spacing and bounds what it can. An object without `required` takes
its keys in any order, so that the model can follow the order of the text.
"""

import json
import re
from typing import Any

_BASICS = r"""
string ::= "\"" character* "\""
character ::= [^"\\\x00-\x1f] | "\\" ["\\n]
integer ::= "-"? [0-9]{1,18}
number ::= integer ("." [0-9]{1,9})?
boolean ::= "true" | "false"
null ::= "null"
"""


def grammar_for(schema: dict[str, Any]) -> str:
    rules: list[str] = []

    def named(node: dict[str, Any]) -> str:
        rules.append(body(node))
        return f"r{len(rules) - 1}"

    def body(node: dict[str, Any]) -> str:
        if "enum" in node:
            return " | ".join(_literal(_json(option)) for option in node["enum"])
        if "anyOf" in node:
            return " | ".join(named(option) for option in node["anyOf"])
        kind = node.get("type", "string")
        if isinstance(kind, list):
            return " | ".join(named({**node, "type": one}) for one in kind)
        if kind == "array":
            return _series("[", named(node["items"]), "]", node.get("minItems", 0), node.get("maxItems"))
        if kind != "object":
            return str(kind)
        pairs = [f"{_literal(_json(key) + ': ')} {named(value)}" for key, value in node["properties"].items()]
        if not pairs:
            return '"{}"'
        if node.get("required"):
            return '"{" ' + ' ", " '.join(pairs) + ' "}"'
        rules.append(" | ".join(pairs))
        return _series("{", f"r{len(rules) - 1}", "}", 0, len(pairs))

    root = body(schema)
    return f"root ::= {root}\n" + "\n".join(f"r{index} ::= {rule}" for index, rule in enumerate(rules)) + _BASICS


def _series(opening: str, item: str, closing: str, least: int, most: int | None) -> str:
    more = "" if most == 1 else f' (", " {item}){{{max(least - 1, 0)},{"" if most is None else most - 1}}}'
    return f'"{opening}" ({item}{more}){"" if least else "?"} "{closing}"'


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _literal(text: str) -> str:
    # The runtime misreads a Latin-1 character followed by a hex digit ("£20") within one literal.
    parts = re.split(r"([\x80-\xff])", text)
    return " ".join(f"[{part}]" if index % 2 else _json(part) for index, part in enumerate(parts) if part)

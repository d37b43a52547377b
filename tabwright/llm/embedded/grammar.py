"""Turn the JSON Schema of a reply into a grammar for llguidance.

Its own translation knows no spans, and allows endless white space, in which a small model gets stuck. A string with
`x-span` can only be a run of whole words of the schema's `x-document`, or for a date also YYYY-MM-DD. An object
without `required` takes its keys in any order. A reply that is one string may bring its own rules in `x-grammar`.
"""

import json
from typing import Any

import regex

_BASICS = r"""
STRING: "\"" /([^"\\\x00-\x1f]|\\["\\nt])*/ "\""
INTEGER: /-?[0-9]{1,18}/
NUMBER: INTEGER /(\.[0-9]{1,9})?/
BOOLEAN: "true" | "false"
NULL: "null"
DAY: /"[0-9]{4}-[0-9]{2}-[0-9]{2}"/
"""
# A model that has begun to rewrite a date would be forced from its year onto whatever words follow that.
_SPANS = {False: "SPAN", True: "SPAN | DAY"}
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Hangul has spaces, but its particles cling to the word before them.
_WORD = regex.compile(rf"\d+(?:[.,]\d+)*|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+|\X", regex.V1)
LONGEST_SHORT_WORD = 3
"""A word of up to so many letters is not capitalized, and is not lowered if it is all in capitals."""


def grammar_for(schema: dict[str, Any]) -> str:
    """Return the grammar, in llguidance's Lark syntax, of the replies that fit a schema."""
    rules: list[str] = []

    def named(node: dict[str, Any]) -> str:
        rules.append(body(node))
        return f"r{len(rules) - 1}"

    def body(node: dict[str, Any]) -> str:
        if "enum" in node or "const" in node:
            return " | ".join(_json(_json(option)) for option in node.get("enum") or [node["const"]])
        if "x-grammar" in node:
            return r'"\"" top "\""'
        if "$ref" in node:
            return body(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return " | ".join(named(option) for option in node["anyOf"])
        kind = node.get("type", "string")
        if isinstance(kind, list):
            return " | ".join(named({**node, "type": member}) for member in kind)
        if kind == "array":
            return _series("[", named(node.get("items", {})), "]", node.get("minItems", 0), node.get("maxItems"))
        if kind != "object":
            return (
                _SPANS[node.get("format") == "date"] if kind == "string" and node.get("x-span") else str(kind).upper()
            )
        pairs = [f"{_json(_json(key) + ': ')} {named(value)}" for key, value in node.get("properties", {}).items()]
        if not pairs:
            return '"{}"'
        if node.get("required"):
            return '"{" ' + ' ", " '.join(pairs) + ' "}"'
        rules.append(" | ".join(pairs))
        return _series("{", f"r{len(rules) - 1}", "}", 0, len(pairs))

    lines = [f"start: {body(schema)}", *(f"r{index}: {rule}" for index, rule in enumerate(rules))]
    if "x-document" in schema:
        words = _WORD.findall(" ".join(schema["x-document"].split()))
        # A model often changes the letter case of what it copies, and must not be forced onto other words for that.
        cases = dict.fromkeys(tuple(_json(case(word))[1:-1] for word in words) for case in (str, _lower, _capital))
        lines += (f"WORDS{at}: %regex {_json({'substring_chunks': chunks})}" for at, chunks in enumerate(cases))
        either = " | ".join(f"WORDS{at}" for at in range(len(cases)))
        lines.append(rf'SPAN: "\"" (({either}) & /[^ ](.*[^ ])?/) "\""')
    return "\n".join([*lines, schema.get("x-grammar", "")]) + _BASICS


def _lower(word: str) -> str:
    return word if word.isupper() and len(word) <= LONGEST_SHORT_WORD else word.lower()  # US is not us.


def _capital(word: str) -> str:
    return word.capitalize() if len(word) > LONGEST_SHORT_WORD else word


def _series(opening: str, item: str, closing: str, least: int, most: int | None) -> str:
    more = "" if most == 1 else f' (", " {item}){{{max(least - 1, 0)},{"" if most is None else most - 1}}}'
    return f'"{opening}" ({item}{more}){"" if least else "?"} "{closing}"'


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

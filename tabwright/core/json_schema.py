"""Read a JSON Schema into tables and columns."""

import json
import re
from dataclasses import replace
from typing import Any

import regex

from tabwright.core import mixed
from tabwright.core.combined_schemas import all_of, any_of, type_of, types_of
from tabwright.core.errors import UsageError
from tabwright.core.rules import parse_rule
from tabwright.core.schema import NUMERIC, Column, Kind, Node, Schema, Table
from tabwright.core.template import is_template, schema_of_template

MAX_DEPTH = 12
MAX_COLUMNS, MAX_NODES = 2000, 100_000
LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength")
OWN_TABLES: tuple[str, ...] = ("_documents", "_cells", "_runs", "_meta", "_sources", "_corrections", "_patterns")
OWN_TABLES += ("_dropped_cells", "_dropped_corrections")
# The store gives these names to rows on their way in or out, which would hide a user's table.
_PASSING_TABLES = ("_incoming", "_outgoing", "_twins", "_pairs", "_read", "_moved", "_moves", "_chances")
_OWN_COLUMNS = ("_document", "_row", "_parent_row")
_TYPES: dict[str, Kind] = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
_MONEY = re.compile(
    r"\b(price|cost|amount|total|subtotal|salary|wage|pay|fee|rent|tax|vat|balance|revenue|profit|budget|income|"
    r"charge|payment|deposit|refund|debit|credit|eur|usd|gbp)s?\b|[$€£¥]"
)
_SUMMARY = re.compile(r"\b(summary|summari[sz]e|synopsis|gist)\b")


def spaced(name: str) -> str:
    """`unitPrice` and `unit_price` as `unit price`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower().strip()


def names_money(name: str) -> bool:
    return bool(_MONEY.search(spaced(name)))


def parse_schema(source: Any, origin: str = "The schema") -> Schema:
    source = schema_of_template(source) if is_template(source) else source
    try:
        json.dumps(source, ensure_ascii=False, default=str).encode()
    except UnicodeError:
        raise UsageError(f"{origin} is not usable: it has half of a character's surrogate pair.") from None
    except (ValueError, TypeError, RecursionError):
        raise UsageError(f"{origin} is not usable: it is no JSON of at most {MAX_DEPTH} levels.") from None
    try:
        if isinstance(source, dict) and mixed.KEYWORD in source:
            return mixed.combined(_kinds(source[mixed.KEYWORD]), source)
        return Schema(_Parser(source).root(), source)
    except ValueError as error:
        raise UsageError(f"{origin} is not usable: {error}.") from None


def _kinds(sources: Any) -> dict[str, Schema]:
    if not isinstance(sources, list) or not all(isinstance(own, dict) and own.get("title") for own in sources):
        raise ValueError('each of several schemas needs a "title"')
    parser, kinds = _Parser(None), dict[str, Schema]()
    for source in sources:  # By one parser, so that no two of their tables share a name.
        if (name := str(source["title"])) in kinds or name.lower() == "none":
            raise ValueError(f"the title {name!r} does not tell one schema from the others")
        parser.source = source
        kinds[name] = Schema(parser.root(), source)
    return kinds


def unique_name(name: str, taken: set[str]) -> str:
    candidate, number = name, 1
    while candidate.lower() in taken:
        number += 1
        candidate = f"{name}_{number}"
    taken.add(candidate.lower())
    return candidate


def _distinct(name: str, others: list[str]) -> str:
    while name in others:
        name += "'"
    return name


class _Parser:
    def __init__(self, source: Any) -> None:
        self.source = source
        self.stored_tables = {*OWN_TABLES, *_PASSING_TABLES}
        self.table_names: list[str] = []
        self.column_count = self.node_count = 0

    def root(self) -> Table:
        node = self._resolved(self.source, "the top level")
        title = "".join(filter(str.isprintable, " ".join(str(node.get("title") or "").split())))
        if node["type"] == "array":
            return Table("", "", (), (), (self._list(title or "rows", (), node, 0),), single=True)
        if node["type"] != "object":
            raise ValueError('it must be a JSON Schema with "properties", or an array of such objects')
        columns, children = self._members(node, 0)
        # Named last, so that a list keeps its own name when the title is the same.
        names = self._table_names(title or "record") if columns else ("", "")
        table = Table(*names, (), columns, children, description=str(node.get("description") or ""), single=True)
        return _with_rules(table, node)

    def _table_names(self, name: str) -> tuple[str, str]:
        stored = unique_name(name, self.stored_tables)
        self.table_names.append(stored if name in self.table_names else name)
        return self.table_names[-1], stored

    def _list(self, name: str, path: tuple[str, ...], node: Node, depth: int) -> Table:
        if "items" not in node:
            raise ValueError(f'the array {name!r} has no "items"')
        items = self._resolved(node["items"], f"the items of {name!r}")
        description = str(node.get("description") or items.get("description") or "")
        names = self._table_names(name)
        if items["type"] == "array":
            raise ValueError(f"{name!r} is an array of arrays; make its items objects")
        if items["type"] != "object":
            if items.get("x-canonical") or node.get("x-canonical"):
                raise ValueError(f"x-canonical needs a column beside that of {name!r}; make its items objects")
            column = self._column(name, (), {"description": description, **items})
            return Table(*names, path, (replace(column, name="value", stored_name="value"),), description=description)
        columns, children = self._members(items, depth + 1)
        key = node.get("x-key", items.get("x-key", []))
        key = key if isinstance(key, list) else [key]
        for part in key:
            if part not in [column.name for column in columns]:
                raise ValueError(f"x-key of {name!r} names {part!r}, which is not one of its columns")
        return _with_rules(Table(*names, path, columns, children, tuple(key), description), node, items)

    def _members(self, node: Node, depth: int) -> tuple[tuple[Column, ...], tuple[Table, ...]]:
        columns: list[Column] = []
        children: list[Table] = []
        stored = set(_OWN_COLUMNS)

        def visit(parent: Node, prefix: tuple[str, ...]) -> None:
            if depth + len(prefix) > MAX_DEPTH:
                raise ValueError(f"it refers to itself or is nested more than {MAX_DEPTH} levels deep")
            properties = parent.get("properties")
            if not isinstance(properties, dict) or not properties:
                raise ValueError(f'{repr(".".join(prefix)) if prefix else "an object"} has no "properties"')
            for key, member in properties.items():
                if not isinstance(key, str) or not key.strip() or not key.isprintable():
                    raise ValueError(f"{key!r} cannot name a column")
                path = (*prefix, key)
                name = ".".join(path)
                member = self._resolved(member, repr(name))
                position = len(columns) + len(children)
                if member["type"] == "object":
                    visit(member, path)
                elif member["type"] == "array":
                    table = self._list(name, path, member, depth + len(prefix))
                    children.append(replace(table, position=position, renamed_from=_renamed_from(member)))
                else:
                    name = _distinct(name, [column.name for column in columns])
                    column = self._column(name, path, member)
                    columns.append(replace(column, stored_name=unique_name(name, stored), position=position))
                    if member.get("x-canonical"):
                        beside = _canonical(column, member["x-canonical"], properties)
                        columns.append(replace(beside, stored_name=unique_name(beside.name, stored), position=position))

        visit(node, ())
        return tuple(columns), tuple(children)

    def _column(self, name: str, path: tuple[str, ...], node: Node) -> Column:
        self.column_count += 1
        if self.column_count > MAX_COLUMNS:
            raise ValueError(f"it has more than {MAX_COLUMNS} columns")
        if node["type"] not in _TYPES:
            raise ValueError(f"{name!r} has the unknown type {node['type']!r}")
        description = str(node.get("description") or "")
        kind, form, unit = _TYPES[node["type"]], node.get("format"), node.get("x-unit")
        form = form.strip().lower() if isinstance(form, str) else form
        options = tuple(option for option in node.get("enum", ()) if option is not None)
        if kind == "text" and form in ("date", "date-time") and not options:
            kind = "date" if form == "date" else "datetime"
        if kind == "number" and (form == "money" or (form is None and not unit and names_money(name))):
            kind = "money"
        if any(type_of(option) != node["type"] and (type_of(option), node["type"]) != ("integer", "number")
               for option in options):  # fmt: skip
            raise ValueError(f'the "enum" of {name!r} has values that are not of type {node["type"]}')
        try:
            regex.compile(node.get("pattern", ""))
        except (regex.error, TypeError, RecursionError) as error:
            raise ValueError(f"the pattern of {name!r} is no regular expression ({error})") from None
        limits = tuple((limit, node[limit]) for limit in LIMITS if node.get(limit) is not None)
        if any(type_of(bound) not in ("integer", "number") or bound != bound for _, bound in limits):
            raise ValueError(f"a minimum or maximum of {name!r} is not a number")
        may_judge = not options and kind in ("text", *NUMERIC)
        summary = may_judge and bool(node.get("x-summary", kind == "text" and _SUMMARY.search(spaced(name))))
        is_settled = summary or unit or kind == "money" or node.keys() & {"x-summary", "pattern", "x-canonical"}
        unit = str(unit) if unit else None
        synonyms = _texts(node, "x-synonyms")
        column = Column(
            name, name, path, kind, description, options, summary, node.get("pattern"), unit, limits, synonyms
        )
        # A number is a rating only on a scale, whose ends the schema or the description gives.
        has_scale = kind == "text" or len(limits) > 1 or len(re.findall(r"\d+", description)) > 1
        undecided = may_judge and bool(description) and has_scale and not is_settled
        return replace(column, undecided=undecided, renamed_from=_renamed_from(node))

    def _resolved(self, node: Any, where: str) -> Node:
        """The node with references followed, nullability dropped and one `type` set."""
        node = self._flattened(node, where, 0)
        return {**node, "type": _single_type(node, where)}

    def _flattened(self, node: Any, where: str, depth: int) -> Node:
        """Without `$ref`, `allOf`, `anyOf`, `oneOf` and `const`."""
        if not isinstance(node, dict):
            raise ValueError(f'{where} must be an object such as {{"type": "string"}}')
        self.node_count += 1
        if depth > MAX_DEPTH:
            raise ValueError(f"{where} refers to itself")
        if self.node_count > MAX_NODES:
            raise ValueError(f"it has more than {MAX_NODES:,} parts, once its references are followed")
        parts = [self._flattened(self._referred(node["$ref"]), where, depth + 1)] if "$ref" in node else []
        for keyword in (word for word in ("allOf", "anyOf", "oneOf") if word in node):
            if not isinstance(node[keyword], list):
                raise ValueError(f"the {keyword} of {where} must be a list of objects")
            branches = [self._flattened(branch, where, depth + 1) for branch in node[keyword]]
            parts += branches if keyword == "allOf" else [any_of(branches, where)]
        own = {key: value for key, value in node.items() if key not in ("$ref", "allOf", "anyOf", "oneOf", "const")}
        return all_of([*parts, own | ({"enum": [node["const"]]} if "const" in node else {})], where)

    def _referred(self, reference: Any) -> Node:
        head, *steps = str(reference).split("/")
        node = self.source if head == "#" else None
        for step in steps:
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        if not isinstance(node, dict):
            raise ValueError(f"$ref {reference!r} points at nothing in this file")
        return node


def _renamed_from(node: Node) -> str | None:
    return next(iter(_texts(node, "x-renamed-from")), None)


def _canonical(quoted: Column, given: Any, beside: Node) -> Column:
    path = (*quoted.path[:-1], f"{quoted.path[-1]}_canonical")
    if quoted.kind != "text" or quoted.judged or path[-1] in beside:
        raise ValueError(f"x-canonical needs {quoted.name!r} to be a quoted text, and the name {path[-1]!r} to be free")
    names = () if given is True else given if isinstance(given, str) else _texts({"x-canonical": given}, "x-canonical")
    name, earlier = ".".join(path), quoted.renamed_from and f"{quoted.renamed_from}_canonical"
    return Column(name, name, path, canonical_of=quoted.name, names=names, renamed_from=earlier)


def _texts(node: Node, keyword: str) -> tuple[str, ...]:
    given = node.get(keyword, [])
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{keyword} must be a list of texts")
    return tuple(texts)


def _with_rules(table: Table, *nodes: Node) -> Table:
    rules = tuple(text for node in nodes for text in _texts(node, "x-rules"))
    own = {column.name for column in table.columns}
    below = {f"{child.name}.{column.name}" for child in table.children for column in child.columns}
    for text in rules:
        try:
            rule = parse_rule(text)
            if unknown := sorted((set(rule.fields) - own) | (set(rule.columns) - below)):
                raise ValueError(f"{unknown[0]!r} is none of the fields beside it")
            if not rule.fields:
                raise ValueError("it names none of the fields beside it")
        except ValueError as error:
            raise ValueError(f"the rule {text!r} cannot be used: {error}") from None
    return replace(table, rules=rules)


def _single_type(node: Node, where: str) -> str:
    if not isinstance(node.get("enum", []), list):
        raise ValueError(f'the "enum" of {where} must be a list')
    types = (types_of(node) or {"string"}) - {"null"}
    if types == {"integer", "number"}:
        return "number"
    if len(types) != 1:
        raise ValueError(f"{where} must have exactly one type besides null")
    return types.pop()

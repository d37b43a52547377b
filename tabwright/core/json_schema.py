"""Read a JSON Schema into tables and columns."""

import json
import re
from collections.abc import Container
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import regex

from tabwright.core import mixed
from tabwright.core.combined_schemas import all_of, any_of, form_of, items_of, shapes_of, type_of, types_of, values_of
from tabwright.core.errors import UsageError
from tabwright.core.records import written
from tabwright.core.rules import parse_rule
from tabwright.core.schema import MAP_KEY, MAP_VALUE, MODES, NUMERIC, Column, Kind, Mode, Node, Schema, Table
from tabwright.core.template import is_template, schema_of_template

MAX_DEPTH = 12
MAX_COLUMNS, MAX_NODES = 2000, 100_000
MOST_WRAPPERS = 3
_WRAPPER_KEYS = ("format", "json_schema", "function", "schema", "input_schema", "parameters")
LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength")
OWN_TABLES: tuple[str, ...] = ("_documents", "_cells", "_runs", "_meta", "_sources", "_corrections", "_patterns")
OWN_TABLES += ("_dropped_cells", "_dropped_corrections", "_replies", "_prompts", "_asked_fields", "_asked_cells")
OWN_TABLES += ("_audit",)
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
    """Write `unitPrice` and `unit_price` as `unit price`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower().strip()


def names_money(name: str) -> bool:
    return bool(_MONEY.search(spaced(name)))


def parse_schema(source: Any, origin: str = "The schema") -> Schema:
    """Read a JSON Schema or a template. `origin` names it in the error if it cannot be used."""
    source = schema_of_template(source) if is_template(source) else _unwrapped(source)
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


def _unwrapped(source: Any) -> Any:
    """Return the schema within a provider's response format or tool, with its name and description."""
    for _ in range(MOST_WRAPPERS):
        if not isinstance(source, dict) or source.keys() & {"properties", "items"}:
            break
        inner = next((source[key] for key in _WRAPPER_KEYS if isinstance(source.get(key), dict)), None)
        if inner is None:
            break
        named = {"title": source.get("name"), "description": source.get("description")}
        source = {key: value for key, value in named.items() if value} | inner
    return source


def _kinds(sources: Any) -> dict[str, Schema]:
    if not isinstance(sources, list) or not all(isinstance(source, dict) and source.get("title") for source in sources):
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


class _Members:
    """The columns and child tables of one table, as they are gathered."""

    def __init__(self) -> None:
        self.columns: list[Column] = []
        self.children: list[Table] = []
        self._stored = set(_OWN_COLUMNS)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def add_table(self, table: Table) -> None:
        self.children.append(replace(table, position=len(self.columns) + len(self.children)))

    def add_columns(self, *columns: Column) -> None:
        position = len(self.columns) + len(self.children)
        self.columns += [
            replace(column, stored_name=unique_name(column.name, self._stored), position=position) for column in columns
        ]


class _Parser:
    """Reads one JSON Schema, or several whose tables are to have distinct names."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.stored_tables = {*OWN_TABLES, *_PASSING_TABLES}
        self.table_names: list[str] = []
        self.column_count = self.node_count = 0
        self._trail: list[str] = []
        """The names of the fields that lead to the one being read."""

    def root(self) -> Table:
        node = self._flattened(self.source, "the top level", 0)
        title = "".join(filter(str.isprintable, " ".join(str(node.get("title") or "").split())))
        shapes, members = [shape for shape in shapes_of(node) if form_of(shape) != "value"], _Members()
        is_open = node.get("additionalProperties") or node.get("patternProperties")
        if not shapes or not (is_open or any(shape.get("properties") or form_of(shape) == "array" for shape in shapes)):
            raise ValueError('it must be a JSON Schema with "properties", or an array of such objects')
        self._add_shapes(members, title or "rows", (), shapes)
        if not members.columns and not members.children:
            raise ValueError("none of its fields can hold a value")
        # Named last, so that a list keeps its own name when the title is the same.
        names = self._table_names(title or "record") if members.columns else ("", "")
        is_record = any(shape.get("properties") for shape in shapes)
        description = str(node.get("description") or "") if is_record else ""
        table = Table(*names, (), tuple(members.columns), tuple(members.children), description=description, single=True)
        return _with_rules(table, node) if is_record else table

    def _table_names(self, name: str) -> tuple[str, str]:
        stored = unique_name(name, self.stored_tables)
        self.table_names.append(stored if name in self.table_names else name)
        return self.table_names[-1], stored

    def _add(self, members: _Members, name: str, path: tuple[str, ...], node: Any, beside: Container[str] = ()) -> None:
        """Add the columns and tables that hold one field. `beside` has the names of the fields next to it."""
        if len(self._trail) > MAX_DEPTH:
            where = ".".join(self._trail)
            raise ValueError(f"it refers to itself or is nested more than {MAX_DEPTH} levels deep, at {where}")
        node = self._flattened(node, repr(".".join(self._trail) or name), 0)
        self._add_shapes(members, name, path, shapes_of(node), beside)

    def _add_shapes(
        self, members: _Members, name: str, path: tuple[str, ...], shapes: list[Node], beside: Container[str] = ()
    ) -> None:
        """A field with several shapes gets a member for each. A list has the field's name, and the others a suffix."""
        is_named = False
        for shape in shapes:
            form = form_of(shape)
            if form == "array":
                members.add_table(self._list(name, path, shape))
            elif form == "object" and shape.get("properties"):
                self._add_fields(members, path, shape["properties"], name)
                continue
            elif form == "object":
                if shape.get("additionalProperties") is not False or "patternProperties" in shape:
                    members.add_table(self._map(f"{name}_map" if is_named else name, path, shape))
            else:
                label = MAP_VALUE if not path else f"{name}_value" if is_named else name
                column = self._column(_distinct(label, members.names), path, shape, name)
                members.add_columns(column, *_canonical(column, shape.get("x-canonical"), beside))
            is_named = True

    def _add_fields(self, members: _Members, prefix: tuple[str, ...], properties: Any, name: str) -> None:
        if not isinstance(properties, dict):
            raise ValueError(f'the "properties" of {name!r} must be an object')
        for key, node in properties.items():
            if not isinstance(key, str) or not key.strip() or not key.isprintable():
                raise ValueError(f"{key!r} cannot name a column")
            self._trail.append(key)
            self._add(members, ".".join((*prefix, key)), (*prefix, key), node, properties)
            self._trail.pop()

    def _list(self, name: str, path: tuple[str, ...], node: Node) -> Table:
        self._trail.append("[]")
        items = self._flattened(items_of(node), f"the items of {name!r}", 0)
        description = str(node.get("description") or items.get("description") or "")
        names, members, shapes = self._table_names(name), _Members(), shapes_of(items)
        if any(form_of(shape) == "value" for shape in shapes):
            if items.get("x-canonical") or node.get("x-canonical"):
                raise ValueError(f"x-canonical needs a column beside that of {name!r}; make its items objects")
            shared = {"description": description} | {key: node[key] for key in ("x-mode",) if key in node}
            items = shared | items
        is_nested = any(form_of(shape) != "value" and not shape.get("properties") for shape in shapes)
        self._add(members, f"{name}_items" if is_nested else name, (), items)
        self._trail.pop()
        key = node.get("x-key", items.get("x-key", []))
        key = key if isinstance(key, list) else [key]
        for part in key:
            if part not in members.names:
                raise ValueError(f"x-key of {name!r} names {part!r}, which is not one of its columns")
        columns, children = tuple(members.columns), tuple(members.children)
        table = Table(*names, path, columns, children, tuple(key), description, renamed_from=_renamed_from(node))
        return _with_rules(table, node, items)

    def _map(self, name: str, path: tuple[str, ...], node: Node) -> Table:
        """Return the table of an object whose keys come from the document."""
        self._trail.append("*")
        names, members = self._table_names(name), _Members()
        self._add(members, MAP_KEY, (MAP_KEY,), {"allOf": [node.get("propertyNames", {}), {"type": "string"}]})
        values = self._flattened(values_of(node), f"the values of {name!r}", 0)
        is_table = all(form_of(shape) != "value" for shape in shapes_of(values))
        self._add(members, f"{name}_values" if is_table else MAP_VALUE, (MAP_VALUE,), values)
        self._trail.pop()
        columns, children, description = tuple(members.columns), tuple(members.children), node.get("description")
        table = Table(*names, path, columns, children, (MAP_KEY,), str(description or ""), is_map=True)
        return replace(table, renamed_from=_renamed_from(node))

    def _column(self, name: str, path: tuple[str, ...], node: Node, title: str) -> Column:
        """Return the column of a plain value. `title` is its field's name, which for a list's items is the list's."""
        self.column_count += 1
        if self.column_count > MAX_COLUMNS:
            raise ValueError(f"it has more than {MAX_COLUMNS} columns")
        if not isinstance(node.get("enum", []), list):
            raise ValueError(f'the "enum" of {title!r} must be a list')
        options = tuple(option for option in node.get("enum", ()) if option is not None)
        kind, other_kinds = _kind_of(title, node, options)
        try:
            regex.compile(node.get("pattern", ""))
        except (regex.error, TypeError, RecursionError) as error:
            raise ValueError(f"the pattern of {title!r} is no regular expression ({error})") from None
        # The earliest drafts say with a boolean whether the minimum and maximum are exclusive.
        limits = tuple((limit, node[limit]) for limit in LIMITS if type_of(node.get(limit)) not in ("null", "boolean"))
        if any(type_of(bound) not in ("integer", "number") or bound != bound for _, bound in limits):
            raise ValueError(f"a minimum or maximum of {title!r} is not a number")
        default, unit = node.get("default"), node.get("x-unit")
        column = Column(
            name,
            name,
            path,
            kind,
            str(node.get("description") or ""),
            tuple(map(written, options)) if other_kinds else options,
            pattern=None if other_kinds else node.get("pattern"),
            unit=str(unit) if unit else None,
            limits=() if other_kinds else limits,
            synonyms=_texts(node, "x-synonyms"),
            other_kinds=other_kinds,
            default=written(default) if isinstance(default, str | int | float) and default != "" else None,
            renamed_from=_renamed_from(node),
        )
        return _with_mode(column, node, title)

    def _flattened(self, node: Any, where: str, depth: int) -> Node:
        """Return the node without `$ref`, `allOf`, `anyOf`, `oneOf` and `const`."""
        node = {} if node is True else node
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
        rest = {key: value for key, value in node.items() if key not in ("$ref", "allOf", "anyOf", "oneOf", "const")}
        return all_of([*parts, rest | ({"enum": [node["const"]]} if "const" in node else {})], where)

    def _referred(self, reference: Any) -> Node:
        head, *steps = str(reference).split("/")
        node = self.source if head == "#" else None
        for step in map(unquote, steps):
            node = dict(zip(map(str, range(len(node))), node, strict=True)) if isinstance(node, list) else node
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        if not isinstance(node, dict):
            raise ValueError(f"$ref {reference!r} points at nothing in this file")
        return node


def _kind_of(name: str, node: Node, options: tuple[Any, ...]) -> tuple[Kind, tuple[Kind, ...]]:
    """Return a column's kind, and for a union that is stored as text, the kinds that it holds besides."""
    types = types_of(node) or {"string"}
    if unknown := sorted(types - _TYPES.keys()):
        raise ValueError(f"{name!r} has the unknown type {unknown[0]!r}")
    if not {type_of(option) for option in options} <= types | ({"integer"} if "number" in types else set()):
        raise ValueError(f'the "enum" of {name!r} has values that are not of type {" or ".join(sorted(types))}')
    types -= {"integer"} if "number" in types else set()
    form = node["format"].strip().lower() if isinstance(node.get("format"), str) else None
    if form == "money" and "number" in types:
        return "money", ()
    if len(types) > 1:
        return "text", tuple(_TYPES[name] for name in sorted(types - {"string"}))
    kind = _TYPES[types.pop()]
    if kind == "text" and form in ("date", "date-time") and not options:
        return "date" if form == "date" else "datetime", ()
    is_money = kind == "number" and form is None and not node.get("x-unit") and names_money(name)
    return "money" if is_money else kind, ()


def _with_mode(column: Column, node: Node, title: str) -> Column:
    """Give the column the mode that the schema sets, or else those among which its description is to decide."""
    if "x-mode" in node:
        if node["x-mode"] not in MODES:
            raise ValueError(f"the x-mode of {column.name!r} must be one of {', '.join(MODES)}")
        return replace(column, mode=node["x-mode"])
    may_judge = not column.options and column.kind in ("text", *NUMERIC)
    if may_judge and node.get("x-summary", column.kind == "text" and _SUMMARY.search(spaced(title))):
        return replace(column, mode="judged")
    if not column.description or column.options or "x-canonical" in node:
        return column
    if column.kind == "boolean":
        return replace(column, open_modes=("judged",))
    # A number is a rating only on a scale, whose ends the schema or the description gives.
    has_scale = column.kind == "text" or len(column.limits) > 1 or len(re.findall(r"\d+", column.description)) > 1
    is_printed = column.unit or column.kind == "money" or node.keys() & {"x-summary", "pattern"}
    modes: tuple[Mode, ...] = ("computed",) if column.kind in ("date", "datetime") else ("converted", "computed")
    return replace(column, open_modes=(*modes, "judged") if may_judge and has_scale and not is_printed else modes)


def _renamed_from(node: Node) -> str | None:
    return next(iter(_texts(node, "x-renamed-from")), None)


def _canonical(quoted: Column, given: Any, beside: Container[str]) -> list[Column]:
    """Return the column that gives one name for each thing that this one quotes, if `x-canonical` asks for it."""
    if not given:
        return []
    path = (*quoted.path[:-1], f"{quoted.path[-1]}_canonical")
    if quoted.kind != "text" or not quoted.is_copied or path[-1] in beside:
        raise ValueError(f"x-canonical needs {quoted.name!r} to be a quoted text, and the name {path[-1]!r} to be free")
    names = () if given is True else given if isinstance(given, str) else _texts({"x-canonical": given}, "x-canonical")
    name, earlier = ".".join(path), quoted.renamed_from and f"{quoted.renamed_from}_canonical"
    return [Column(name, name, path, canonical_of=quoted.name, names=names, renamed_from=earlier)]


def _texts(node: Node, keyword: str) -> tuple[str, ...]:
    given = node.get(keyword, [])
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{keyword} must be a list of texts")
    return tuple(texts)


def _with_rules(table: Table, *nodes: Node) -> Table:
    rules = tuple(text for node in nodes for text in _texts(node, "x-rules"))
    beside = {column.name for column in table.columns}
    below = {f"{child.name}.{column.name}" for child in table.children for column in child.columns}
    for text in rules:
        try:
            rule = parse_rule(text)
            if unknown := sorted((set(rule.fields) - beside) | (set(rule.columns) - below)):
                raise ValueError(f"{unknown[0]!r} is none of the fields beside it")
            if not rule.fields:
                raise ValueError("it names none of the fields beside it")
        except ValueError as error:
            raise ValueError(f"the rule {text!r} cannot be used: {error}") from None
    return replace(table, rules=rules)

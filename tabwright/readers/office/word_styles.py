"""A Word file's styles and list numbers."""

import re
from collections.abc import Iterator
from typing import Any

from tabwright.readers.marks import TICKED, UNTICKED, in_symbol_font, list_number
from tabwright.readers.markup import attribute

DEEPEST_STYLE = 20
_FORMS = {"decimalZero": "01", "lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}


def setting(element: Any, path: str, name: str = "val") -> str | None:
    """Return an attribute of the element at the path, or None if there is no such element."""
    found = element.find("{*}" + path.replace("/", "/{*}"))
    return None if found is None else attribute(found, name)


def is_on(value: str | None) -> bool:
    """Whether the value of one of Word's switches means on."""
    return value is not None and value not in ("0", "false", "off")


class Styles:
    """The named styles of a document, each of which may be based on another."""

    def __init__(self, roots: list[Any]) -> None:
        self._styles = {attribute(style, "styleId"): style for root in roots for style in root.iterfind("{*}style")}
        self._formats: dict[str, dict[str, Any]] = {}

    def of_run(self, run: Any, paragraph_style: str) -> dict[str, Any]:
        """Return a run's formatting elements by name: its own, or else those of its styles."""
        direct = _by_name(run.find("{*}rPr"))
        named = self._format(attribute(direct["rStyle"])) if "rStyle" in direct else {}
        return self._format(paragraph_style) | named | direct

    def of_paragraph(self, paragraph: Any, path: str) -> str | None:
        """Return a setting of a paragraph, or else of the nearest of its styles that has it."""
        sources = (paragraph, *self._chain(setting(paragraph, "pPr/pStyle") or ""))
        return next((found for source in sources if (found := setting(source, path)) is not None), None)

    def has_shading(self, name: str) -> bool:
        """Tell whether a table's style shades any part of it."""
        return any(style.find(".//{*}shd") is not None for style in self._chain(name))

    def _format(self, name: str) -> dict[str, Any]:
        if name not in self._formats:
            chain = reversed(list(self._chain(name)))
            self._formats[name] = {key: value for s in chain for key, value in _by_name(s.find("{*}rPr")).items()}
        return self._formats[name]

    def _chain(self, name: str) -> Iterator[Any]:
        for _ in range(DEEPEST_STYLE):
            if (style := self._styles.get(name)) is None:
                return
            yield style
            name = setting(style, "basedOn") or ""


def _by_name(parent: Any) -> dict[str, Any]:
    return {} if parent is None else {child.tag.rpartition("}")[2]: child for child in parent}


class Numbering:
    """Counts the items of each list as they come."""

    def __init__(self, roots: list[Any]) -> None:
        kinds = {attribute(kind, "abstractNumId"): kind for root in roots for kind in root.iterfind("{*}abstractNum")}
        self._lists: dict[str, tuple[str, dict[int, Any]]] = {}
        self._restarts: dict[tuple[str, int], int] = {}
        self._counts: dict[str, dict[int, int]] = {}
        for definition in (definition for root in roots for definition in root.iterfind("{*}num")):
            name, kind = attribute(definition, "numId"), setting(definition, "abstractNumId") or ""
            levels = [*(kinds[kind].iterfind("{*}lvl") if kind in kinds else ()), *definition.iterfind(".//{*}lvl")]
            self._lists[name] = kind, {int(attribute(level, "ilvl") or 0): level for level in levels}
            for override in definition.iterfind("{*}lvlOverride"):
                if start := setting(override, "startOverride"):
                    self._restarts[name, int(attribute(override, "ilvl") or 0)] = int(start)

    def label(self, name: str, depth: int) -> str:
        """Count the list's next item at this depth, and return its number or bullet."""
        kind, levels = self._lists.get(name, ("", {}))
        if depth not in levels:
            return ""
        pattern = setting(levels[depth], "lvlText") or ""
        if setting(levels[depth], "numFmt") == "bullet":
            shown = in_symbol_font(pattern, setting(levels[depth], "rPr/rFonts", "ascii") or "")
            return shown if shown in (TICKED, UNTICKED, "☑", "✓") else "•"

        def first(at: int) -> int:
            return int(setting(levels[at], "start") or 0) if at in levels else 1

        def number(match: re.Match[str]) -> str:
            at = int(match.group(1)) - 1
            form = setting(levels[at], "numFmt") if at in levels and setting(levels[depth], "isLgl") is None else ""
            return "" if form == "none" else list_number(counts.get(at, first(at)), _FORMS.get(form or "", "1"))

        counts = self._counts[kind] = {at: count for at, count in self._counts.get(kind, {}).items() if at <= depth}
        counts[depth] = self._restarts.pop((name, depth), counts.get(depth, first(depth) - 1) + 1)
        return re.sub(r"%(\d)", number, pattern)

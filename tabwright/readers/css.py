"""The few CSS properties that change what a page says: what is hidden, struck out or raised."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cssselect
import tinycss2
from lxml import etree

MOST_STEPS = 5_000_000
"""Each selector visits every element, so on a huge page only the first ones are applied."""
_RELEVANT = re.compile(r"display|visibility|text-decoration|vertical-align|max-height|font-size|color", re.IGNORECASE)
_TELLING = re.compile(r"none|hidden|line-through|super|text-top")
_FROM_SHEETS = ("display", "visibility", "text-decoration", "vertical-align")
_NOT_ON_A_DESKTOP = re.compile(r"print|max-(device-)?width|portrait|dark")

Properties = dict[str, str]


def inline_style(style: str) -> Properties:
    """Parse a `style` attribute, unless it has none of the properties that matter here."""
    return _properties(style) if _RELEVANT.search(style) else {}


def sheet_styles(root: etree._Element) -> dict[etree._Element, Properties]:
    """Return what the page's own style sheets give each element. Linked sheets are not fetched."""
    elements = list(root.iter())
    names = {name for element in elements for key in ("class", "id") for name in element.get(key, "").split()}
    sheets = (sheet.text or "" for sheet in root.iter("style") if not _NOT_ON_A_DESKTOP.search(sheet.get("media", "")))
    rules = [rule for sheet in sheets for rule in _rules(tinycss2.parse_stylesheet(sheet, True, True), names)]
    rules.sort(key=lambda rule: rule[0].specificity())
    styles: dict[etree._Element, Properties] = {}
    if any(_TELLING.search(value) for _, properties in rules for value in properties.values()):
        for selector, properties in rules[: MOST_STEPS // len(elements)]:
            with suppress(cssselect.SelectorError, etree.XPathError):
                found: Any = root.xpath(cssselect.HTMLTranslator().selector_to_xpath(selector))
                for element in found:
                    styles.setdefault(element, {}).update(properties)
    return styles


def _rules(nodes: list[Any], names: set[str], nested: bool = False) -> Iterator[tuple[cssselect.Selector, Properties]]:
    for node in nodes:
        if node.type == "at-rule" and node.lower_at_keyword == "media" and node.content and not nested:
            if not _NOT_ON_A_DESKTOP.search(tinycss2.serialize(node.prelude)):
                yield from _rules(tinycss2.parse_rule_list(node.content, True, True), names, nested=True)
        elif node.type == "qualified-rule":
            texts = tinycss2.serialize(node.prelude).split(",")
            used = [text for text in texts if names.issuperset(re.findall(r"[.#]([\w-]+)", text.partition(":")[0]))]
            properties = _properties(node.content) if used else {}
            properties = {name: value for name, value in properties.items() if name in _FROM_SHEETS}
            for text in used if properties else ():
                with suppress(cssselect.SelectorError):
                    yield from ((found, properties) for found in cssselect.parse(text) if not found.pseudo_element)


def _properties(declarations: Any) -> Properties:
    return {
        node.lower_name.removesuffix("-line"): tinycss2.serialize(node.value).strip().lower()
        for node in tinycss2.parse_blocks_contents(declarations, True, True)
        if node.type == "declaration"
    }

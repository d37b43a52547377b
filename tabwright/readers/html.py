"""HTML to the text that a reader sees, with lines and tables kept apart."""

import re

from lxml import etree

from tabwright.core.errors import DocumentError

_UNSEEN = ("script", "style", "noscript", "template", "svg", "iframe", "object")
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "ul", "ol", "dl", "pre", "blockquote", "title", "hr"}
_LINES = {
    "address", "article", "aside", "br", "caption", "center", "dd", "details", "div", "dt", "fieldset", "figcaption",
    "figure", "footer", "form", "header", "legend", "li", "main", "nav", "option", "section", "summary", "td", "th",
    "tr",
}  # fmt: skip
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# Stand-ins for line and paragraph breaks, until runs of white space are collapsed.
_LINE, _PARAGRAPH = "\x01", "\x02"


def visible_text(text: str, file_name: str) -> str:
    """Without its markup, if it is HTML by its name or its first tag."""
    by_tag = re.match(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)\b", text[:500], re.IGNORECASE)
    return html_text(text) if by_tag or file_name.lower().endswith((".html", ".htm", ".xhtml")) else text


def html_text(markup: str) -> str:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # Browsers show what follows the closing tags, and the parser would drop it.
    markup = re.sub(r"(?i)</(body|html)\s*>|[\x01\x02]", " ", markup)
    root = etree.fromstring(markup.encode(), parser)
    if root is None:
        return ""
    if any("depth" in entry.message.lower() for entry in parser.error_log):
        raise DocumentError("its HTML is nested too deeply to read")
    etree.strip_elements(root, *_UNSEEN, with_tail=False)
    text = re.sub(r"[ \t\n\f\r]+", " ", _flattened(root))
    text = re.sub(f"[ {_LINE}{_PARAGRAPH}]+", _separator, text)
    return text.strip()


def _separator(run: re.Match[str]) -> str:
    return "\n\n" if _PARAGRAPH in run.group() else "\n" if _LINE in run.group() else " "


def _flattened(root: etree._Element) -> str:
    parts: list[str] = []
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = element.tag
        parts.append(_PARAGRAPH if tag in _PARAGRAPHS else _LINE if tag in _LINES else "")
        if event == "end":
            parts.append("" if element is root else element.tail or "")
        elif element.get("hidden") is not None or _HIDDEN_STYLE.search(element.get("style", "")):
            walk.skip_subtree()
        elif tag == "tr" and _is_data_row(element):
            cells = (re.sub(f"[{_LINE}{_PARAGRAPH}]", " ", _flattened(cell)) for cell in element)
            parts.append(f"| {' | '.join(cells)} |")
            walk.skip_subtree()
        elif tag == "pre":
            parts.append("".join(map(str, element.itertext())).replace("\n", _LINE))
            walk.skip_subtree()
        else:
            parts.append(element.text or "")
    return "".join(parts)


def _is_data_row(row: etree._Element) -> bool:
    """Old pages use tables for layout; such a row holds other tables or whole articles."""
    return (
        len(row) > 1 and row.find(".//tr") is None and sum(len(text) for text in row.itertext() if text.strip()) < 1000
    )

"""What Word, PowerPoint and Excel draw alike: the text of shapes, charts, diagrams and pictures."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tabwright.readers.layout.flow import Flow, FlowCell
from tabwright.readers.marks import aside, in_symbol_font, list_number, with_superscripts
from tabwright.readers.markup import local_name, parsed_xml
from tabwright.readers.office.cell_formats import stored_number

_LINKS = {
    "blip": ("picture", "embed"),
    "imagedata": ("picture", "id"),
    "chart": ("chart", "id"),
    "relIds": ("diagram", "dm"),
}
_NUMBER_FORMS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def linked_parts(element: Any) -> Iterator[tuple[str, str]]:
    """Yield the kind and link id of each picture, chart and diagram within the element."""
    for node in element.iter(*(f"{{*}}{name}" for name in _LINKS)):
        kind, attribute = _LINKS[local_name(node)]
        link = next((value for name, value in node.items() if name.endswith(f"}}{attribute}")), None)
        if link and next(node.iterancestors("{*}Fallback"), None) is None:
            yield kind, link


def drawn_text(element: Any) -> str:
    """Return the paragraphs of a shape or a cell, with their list numbers and without what is struck out."""
    lines, counts = [], dict[str, int]()
    for paragraph in element.iterfind(".//{*}p"):
        text = with_superscripts(_piece(run) for run in paragraph if local_name(run) in ("r", "br", "fld"))
        lines.append(_bullet(paragraph, counts) + text if text.strip() else "")
    return "\n".join(lines)


def _piece(run: Any) -> tuple[str, bool]:
    if local_name(run) == "br":
        return "\n", False
    text, style = run.findtext("{*}t") or "", run.find("{*}rPr")
    if style is None:
        return text, False
    is_clear = style.find("{*}solidFill/*/{*}alpha[@val='0']") is not None
    is_unfilled = style.find("{*}noFill") is not None and style.find("{*}ln/{*}solidFill") is None
    if style.get("strike", "noStrike") != "noStrike" or is_clear or is_unfilled:
        return "", False
    if (font := style.find("{*}latin")) is not None:
        text = in_symbol_font(text, font.get("typeface", ""))
    if (font := style.find("{*}sym")) is not None:
        text = "".join(in_symbol_font(char, font.get("typeface", "")) if char >= "\uf000" else char for char in text)
    return text, float(style.get("baseline", "0").rstrip("%")) > 0


def _bullet(paragraph: Any, counts: dict[str, int]) -> str:
    style = paragraph.find("{*}pPr")
    level = "0" if style is None else style.get("lvl", "0")
    for deeper in [other for other in counts if other > level]:
        del counts[deeper]
    if (numbering := paragraph.find("{*}pPr/{*}buAutoNum")) is not None:
        form = numbering.get("type", "")
        counts[level] = counts.get(level, int(numbering.get("startAt", 1)) - 1) + 1
        return list_number(counts[level], _NUMBER_FORMS.get(form[:7], "1")) + (") " if "Paren" in form else ". ")
    counts.pop(level, None)
    char, font = paragraph.find("{*}pPr/{*}buChar"), paragraph.find("{*}pPr/{*}buFont")
    shown = (
        "" if char is None else in_symbol_font(char.get("char", ""), "" if font is None else font.get("typeface", ""))
    )
    return f"{shown} " if shown in ("☐", "☒", "☑") else ""


def add_figure(flow: Flow, kind: str, content: bytes) -> None:
    """Add to the flow a diagram's labels, or a chart's title and a table of its figures."""
    root = parsed_xml(content)
    if kind == "diagram":
        flow.add_text("\n".join(line for line in drawn_text(root).splitlines() if line))
        return
    titles = [drawn_text(title) or title.findtext(".//{*}v") or "" for title in root.iterfind(".//{*}title")]
    flow.add_text(aside("chart", "; ".join(filter(str.strip, titles))) if any(titles) else "[chart]")
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    for series in root.iterfind(".//{*}ser"):
        labels, values = (
            _points(series, "cat") or _points(series, "xVal"),
            _points(series, "val") or _points(series, "yVal"),
        )
        name = " ".join(value.text or "" for value in series.iterfind("{*}tx//{*}v"))
        if values:
            tables.setdefault(tuple(labels.items()), []).append((name, values))
    for labelled, columns in tables.items():
        cells = [FlowCell(at + 1, 0, label) for at, label in labelled]
        for column, (name, values) in enumerate(columns, 1):
            cells += [FlowCell(0, column, name), *(FlowCell(at + 1, column, value) for at, value in values.items())]
        flow.add_table(cells)


def _points(series: Any, name: str) -> dict[int, str]:
    """Return the values that the chart was last drawn with, by their place. Labels on several levels are joined."""
    if (data := series.find(f"{{*}}{name}")) is None:
        return {}
    form, points = data.findtext(".//{*}formatCode"), dict[int, str]()
    for level in data.findall(".//{*}lvl") or [data]:
        level_points = {int(point.get("idx", 0)): point.findtext("{*}v") or "" for point in level.iterfind(".//{*}pt")}
        if not points:
            points = level_points
            continue
        group = ""
        for at in sorted(points):
            group = level_points.get(at, group)
            points[at] = f"{group} {points[at]}"
    for at, text in points.items() if form else ():
        with suppress(ValueError, OverflowError):
            points[at] = stored_number(float(text), form)
    return points

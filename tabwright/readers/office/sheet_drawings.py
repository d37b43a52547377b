"""What lies over the cells of a sheet: tick boxes, text boxes, charts, pictures and comments."""

from typing import Any

from lxml import etree

from tabwright.readers.layout.flow import Flow
from tabwright.readers.marks import aside, tick_box
from tabwright.readers.markup import attribute
from tabwright.readers.office.colours import colour_of, fill_in, remove_runs, runs_coloured, theme_of
from tabwright.readers.office.drawings import add_figure, drawn_text, linked_parts
from tabwright.readers.office.package import Package
from tabwright.readers.pictures import file_picture_blocks
from tabwright.readers.reading import Reading


def sheet_parts(package: Package) -> dict[str, str]:
    """Map each sheet's title to the name of its part in the file."""
    links = package.links("xl/workbook.xml")
    sheets = package.xml("xl/workbook.xml").iterfind(".//{*}sheet")
    return {sheet.get("name", ""): links[link].part for sheet in sheets if (link := attribute(sheet, "id")) in links}


def add_tick_boxes(sheet: Any, package: Package, part: str) -> None:
    """Write each tick box and option button, with its label, into the cell in which it stands."""
    for drawing in package.linked(part, "vmlDrawing"):
        # Excel writes this part with HTML's unclosed <br>.
        root = etree.fromstring(package.content(drawing), etree.XMLParser(recover=True, resolve_entities=False))
        for control in root.iterfind(".//{*}ClientData") if root is not None else ():
            if control.get("ObjectType") not in ("Checkbox", "Radio") or not (anchor := control.findtext("{*}Anchor")):
                continue
            column, _, top, _, _, _, bottom, _ = map(int, anchor.split(","))
            label = " ".join(
                text for box in control.itersiblings("{*}textbox", preceding=True) for text in box.itertext()
            )
            cell = sheet.cell((top + bottom) // 2 + 1, column + 1)
            while not hasattr(cell, "column_letter"):  # Covered by a merged cell.
                cell = sheet.cell(cell.row, cell.column + 1)
            content = "" if cell.value is None or isinstance(cell.value, bool) else cell.value
            cell.value = f" {content} {tick_box(control.findtext('{*}Checked', '').strip() == '1')} {label}"


def add_drawings(flow: Flow, package: Package, part: str, reading: Reading) -> None:
    """Add a sheet's text boxes, charts, pictures and comments to its text."""
    theme = theme_of(next(map(package.content, package.linked("xl/workbook.xml", "theme")), None))
    for drawing in package.linked(part, "drawing"):
        root, links = package.xml(drawing), package.links(drawing)
        for shape in root.iterfind(".//{*}sp"):
            if shape.find(".//{*}cNvPr[@hidden='1']") is None:
                if (fill := fill_in(shape.find("{*}spPr"))) is not None:
                    remove_runs(runs_coloured(colour_of(fill, theme), shape, theme))
                flow.add_text(drawn_text(shape))
        for kind, link in linked_parts(root):
            with reading.part(f"a {kind}"):
                content = package.content(links[link].part)
                if kind == "picture":
                    flow.blocks += file_picture_blocks(content, reading)
                else:
                    add_figure(flow, kind, content)
    for comments in package.linked(part, "comments"):
        for comment in package.xml(comments).iterfind(".//{*}comment"):
            flow.add_text(aside(f"comment on {comment.get('ref')}", "".join(map(str, comment.itertext()))))

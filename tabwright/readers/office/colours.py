"""The colours of an Office file's shapes, by which text that has the colour of its ground is found."""

from collections.abc import Mapping
from typing import Any

from tabwright.readers.markup import local_name, parsed_xml

WHITE = "FFFFFF"
UNKNOWN = "unknown"
"""A picture, a gradient, or a colour that is not worked out. No text is taken to have it."""
Theme = Mapping[str, str]
"""The colour, as RRGGBB, that each of a theme's names stands for."""

_USUAL_NAMES = {"bg1": "lt1", "tx1": "dk1", "bg2": "lt2", "tx2": "dk2"}
_PRESETS = {"white": WHITE, "black": "000000"}
_FILLS = ("noFill", "solidFill", "gradFill", "blipFill", "pattFill", "grpFill")
_SHOWN_IN_ANY_COLOUR = ("{*}highlight", "{*}hlinkClick", "{*}ln/{*}solidFill", "{*}ln/{*}gradFill", "{*}effectLst/*")


def theme_of(content: bytes | None, names: Mapping[str, str] = _USUAL_NAMES) -> Theme:
    """Read a theme's colours. `names` says which of them stand for text and for backgrounds."""
    scheme = parsed_xml(content).iterfind("{*}themeElements/{*}clrScheme/*") if content else ()
    colours = {local_name(entry): colour_in(entry, {}) for entry in scheme}
    return colours | {name: colours.get(meant, UNKNOWN) for name, meant in names.items()}


def colour_in(parent: Any, theme: Theme) -> str:
    """Give the colour that an element holds. One that is tinted, shaded or translucent is unknown."""
    colour = parent.find("*")
    if colour is None or len(colour):
        return UNKNOWN
    value = colour.get("val", "")
    found = {
        "srgbClr": value,
        "sysClr": colour.get("lastClr"),
        "schemeClr": theme.get(value),
        "prstClr": _PRESETS.get(value),
    }
    known = found.get(local_name(colour))
    return known.upper() if known and known != UNKNOWN else UNKNOWN


def fill_in(properties: Any) -> Any:
    """Find the element that says how a shape, a cell, a background or a run is filled, if its properties have one."""
    children = () if properties is None else properties.iterchildren(*(f"{{*}}{name}" for name in _FILLS))
    return next(iter(children), None)


def colour_of(fill: Any, theme: Theme) -> str | None:
    """Give the colour of a fill, or None if what lies behind it shows."""
    if local_name(fill) == "noFill":
        return None
    return colour_in(fill, theme) if local_name(fill) == "solidFill" else UNKNOWN


def runs_coloured(colour: str | None, holder: Any, theme: Theme) -> list[Any]:
    """Find the runs of text in a shape or cell that are given this colour, and nothing else that would show them."""
    runs = []
    for style in holder.iterfind(".//{*}r/{*}rPr") if colour and colour != UNKNOWN else ():
        fill = fill_in(style)
        is_alike = fill is not None and colour_of(fill, theme) == colour
        if is_alike and all(style.find(path) is None for path in _SHOWN_IN_ANY_COLOUR):
            runs.append(style.getparent())
    return runs


def remove_runs(runs: list[Any]) -> None:
    for run in runs:
        run.getparent().remove(run)

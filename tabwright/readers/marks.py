"""How the text spells what a page shows by position or shape: superscripts, tick boxes and side notes."""

import regex

TICKED, UNTICKED = "☒", "☐"
_SUPERSCRIPTS = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")
_LETTERS = str.maketrans("abcdfghijkmn", "ᵃᵇᶜᵈᶠᵍʰⁱʲᵏᵐⁿ")
_WHOLE_NUMBER = regex.compile(r"(?<![\d.,])(\p{Sc} ?)?(\d{1,3}(?:([.,])\d{3})+|\d+)([.,]?)$")
# These fonts draw boxes and ticks in the places of letters.
_SYMBOLS = {
    "wingdings2": {**dict.fromkeys(b"QRSTUV", TICKED), **dict.fromkeys(b"*\xa3", UNTICKED), 0x50: "✓", 0x4F: "✗"},
    "wingdings3": {},
    "wingdings": {
        **dict.fromkeys(b"x\xfd\xfe", TICKED),
        **dict.fromkeys(b"opqr\xa8", UNTICKED),
        **dict.fromkeys(b"l\x9f\xa7\xd8", "•"),
        0xFC: "✓",
        0xFB: "✗",
    },
}


def tick_box(ticked: object) -> str:
    return TICKED if ticked else UNTICKED


def aside(kind: str, text: str) -> str:
    """Text that is on the page but no part of its sentences or cells, such as a watermark."""
    return f"[{kind}: {' '.join(text.split())}]"


def superscript(text: str, before: str = "", after: str = "") -> str:
    """Raised text, spelled so that it is never taken for more digits of the number before it. Cents become decimals."""
    before, mark = before[-40:], text.strip()
    if regex.fullmatch(r"\d\d", mark) and (number := _WHOLE_NUMBER.search(before)):
        currency, _, grouping, point = number.groups()
        if currency or regex.match(r"\s*\p{Sc}", after):
            return text if point else ("," if grouping == "." else ".") + text.lstrip()
    if regex.fullmatch(r"[-+−–(]*\d[-–\d, ()]*", mark):
        return text.translate(_SUPERSCRIPTS)
    return text.translate(_LETTERS) if len(mark) == 1 and before[-1:].isdigit() else text


def in_symbol_font(text: str, font: str) -> str:
    """The characters that the font shows for `text`."""
    name = font.lower().replace(" ", "").replace("-", "")
    symbols = next((symbols for family, symbols in _SYMBOLS.items() if family in name), None)
    if symbols is None:
        return text
    return "".join(symbols.get(ord(char) - 0xF000 * (char >= "\uf000"), char) for char in text)

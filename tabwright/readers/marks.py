"""How the text spells what a page shows by position or shape: superscripts, tick boxes and side notes."""

from collections.abc import Iterable
from itertools import groupby, pairwise

import regex

TICKED, UNTICKED = "☒", "☐"
LONGEST_REPEATED = 80
"""A merged cell of up to so many characters is written in each row that it covers."""
CONTEXT_CHARACTERS = 40
"""So much of the text before a superscript is searched for its number."""
LETTERED_BELOW = 1000
ROMAN_BELOW = 4000
_SUPERSCRIPTS = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")
_LETTERS = str.maketrans("abcdfghijkmn", "ᵃᵇᶜᵈᶠᵍʰⁱʲᵏᵐⁿ")
_WHOLE_NUMBER = regex.compile(r"(?<![\d.,])(\p{Sc} ?)?(\d{1,3}(?:([.,])\d{3})+|\d+)([.,]?)$")
_ROMAN = ("", "0", "00", "000", "01", "1", "10", "100", "1000", "02")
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
    """Return the character for a ticked or an empty box."""
    return TICKED if ticked else UNTICKED


def aside(kind: str, text: str) -> str:
    """Put in brackets text that is on the page but no part of its sentences or cells, such as a watermark."""
    return f"[{kind}: {' '.join(text.split())}]"


def superscript(text: str, before: str = "", after: str = "") -> str:
    """Spell raised text so that it is never taken for more digits of the number before it. Cents become decimals."""
    before, mark = before[-CONTEXT_CHARACTERS:], text.strip()
    if regex.fullmatch(r"\d\d", mark) and (number := _WHOLE_NUMBER.search(before)):
        currency, _, grouping, point = number.groups()
        if currency or regex.match(r"\s*\p{Sc}", after):
            return text if point else ("," if grouping == "." else ".") + text.lstrip()
    if regex.fullmatch(r"[-+−–(]*\d[-–\d, ()]*", mark):
        return text.translate(_SUPERSCRIPTS)
    return text.translate(_LETTERS) if len(mark) == 1 and before[-1:].isdigit() else text


def in_symbol_font(text: str, font: str) -> str:
    """Return the characters that the font shows for `text`."""
    name = font.lower().replace(" ", "").replace("-", "")
    symbols = next((symbols for family, symbols in _SYMBOLS.items() if family in name), None)
    if symbols is None:
        return text
    return "".join(symbols.get(ord(char) - 0xF000 * (char >= "\uf000"), char) for char in text)


def with_superscripts(pieces: Iterable[tuple[str, bool]]) -> str:
    """Join pieces of text, each given with whether it is raised."""
    filled = (piece for piece in pieces if piece[0])
    runs = [("".join(text for text, _ in run), raised) for raised, run in groupby(filled, key=lambda piece: piece[1])]
    parts = [""]
    for (text, raised), (after, _) in pairwise([*runs, ("", False)]):
        if raised:
            text = superscript(text, "".join(parts[-2:]).rstrip(" "), after)
            if regex.match(r"[.,]\d", text):
                parts[-1] = parts[-1].rstrip(" ")
        parts.append(text)
    return "".join(parts)


def list_number(count: int, form: str) -> str:
    """Write the number of a list's item. `form` is how the list's first number is written: 1, 01, a, A, i or I."""
    if form in ("a", "A") and 0 < count < LETTERED_BELOW:
        return chr(ord(form) + (count - 1) % 26) * ((count + 25) // 26)
    if form in ("i", "I") and 0 < count < ROMAN_BELOW:
        digits = zip(f"{count:04}", ("m", "cdm", "xlc", "ivx"), strict=True)
        roman = "".join(letters[int(at)] for digit, letters in digits for at in _ROMAN[int(digit)])
        return roman.upper() if form == "I" else roman
    return str(count).zfill(len(form))

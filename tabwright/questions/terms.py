"""What a column's name and values say about the part that it can play."""

from dataclasses import replace
from functools import cache

import regex

from tabwright.checks.words import keys
from tabwright.core.catalog import DataTable, Profile
from tabwright.questions.query import Term
from tabwright.questions.wording import listed_words

YEARS = range(1400, 2201)
_YES, _NO = ("yes", "y", "true", "t"), ("no", "n", "false", "f")
_VAGUE = {"id", "name", "number", "no", "num", "nr", "code", "type", "value", "amount", "count", "flag", "level"}


@cache
def name_words(name: str) -> tuple[tuple[str, float], ...]:
    """Each word of a name, and how much it tells. One in brackets, such as a unit, tells little."""
    spaced = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})", " ", name).replace("%", " percent ")
    main = keys(regex.sub(r"<.*?>|\(.*?\)|\[.*?\]", " ", spaced)) or keys(spaced)
    telling = [key for key in main if key not in listed_words("grammar")] or list(main)
    weights = {key: 0.4 if key in _VAGUE or key.isdigit() else 1.0 for key in telling}
    aside = keys(regex.sub(r"<.*?>", " ", spaced))
    return tuple(({key: 0.1 for key in aside if key not in listed_words("grammar")} | weights).items())


def plain_name(name: str) -> str:
    """As a small model would write it."""
    is_plain = name.isidentifier()
    return name if is_plain else "_".join(key for key, weight in name_words(name) if weight > 0.1) or "t"


def flag_of(term: Term) -> Term | None:
    """The term as a truth value, if it has two values that mean yes and no."""
    profile = term.profile
    if term.part or profile.kind == "boolean":
        return term if term.kind == "boolean" else None
    if profile.kind == "number" and (profile.low, profile.high, profile.whole) == (0, 1, True):
        return replace(term, part="flag", yes=1)
    yes = [value for value in profile.values if value.lower() in _YES]
    is_flag = len(yes) == 1 and all(value.lower() in _YES + _NO for value in profile.values)
    return replace(term, part="flag", yes=yes[0]) if is_flag else None


def is_key(term: Term) -> bool:
    """Its numbers name things, and so are neither added nor ranked."""
    return not term.part and any(key in ("id", "no", "code", "zip") for key, _ in name_words(term.column)[-1:])


def is_year(term: Term) -> bool:
    profile = term.profile
    return term.part == "year" or (profile.whole and profile.low in YEARS and profile.high in YEARS)


def adds_up(term: Term) -> bool:
    """As sales do, and ages and prices do not."""
    own = [key for key, _ in name_words(term.column)]
    is_count = any(regex.search(r"[^sui]s$", key) for key in own) and not {"per", "average", "avg"} & set(own)
    return term.kind == "number" and not term.part and (is_count or bool(listed_words("additive") & set(own)))


def as_label(profile: Profile, table: DataTable) -> float:
    """How well it names a row."""
    last = [key for key, weight in name_words(profile.name) if weight > 0.1][-1:]
    share = profile.distinct / max(table.rows, 1)
    if profile.name == "_document" or last in (["id"], ["no"], ["number"]):
        return 0.3 * share
    if not profile.is_text or profile.kind == "url":
        return 0
    is_prose = len(profile.values) < profile.distinct / 2 < 100
    return 0.15 + 0.3 * (last in (["name"], ["title"]) and share > 0.02) + 0.25 * share - 0.2 * is_prose

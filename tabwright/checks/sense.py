"""What a field asks for, by its name, description and synonyms, and how well a printed label says that."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import regex

from tabwright.checks.vocabulary import CONTACTS, GENERAL, KNOWN, PAPERS, PARTIES, terms
from tabwright.core.schema import NUMERIC, Column

Form = Literal["date", "number", "code", "currency", "party", "address", "text"]
_IMPLIED: dict[Form, set[str]] = {"date": {"date"}, "number": {"amount"}, "code": {"number"}, "party": {"name"}}
_ASIDE = regex.compile(r"(?i)\b(not|before|after|without|excluding|such as|as printed)\b(?! (any )?(tax|vat))[^,;.]*")
_UNITS = frozenset(terms("mm cm m km g kg t mpa millimetres metres dollars euros"))


@dataclass(frozen=True)
class Sense:
    form: Form
    names: tuple[frozenset[str], ...]
    """The terms of its name, and of each synonym."""
    described: tuple[str, ...]

    @property
    def terms(self) -> set[str]:
        return {*self.described, *(term for name in self.names for term in name)}

    def fit(self, label: str, paper: str | None = None) -> float:
        """About 1 for the field's own name, and 0 or less for a label of something else.

        `paper` is what the document calls itself: on an order, `Order date` is just the date.
        """
        languages = regex.split(r" / |(?<=\p{L}{4})/(?=\p{L}{4})", label)
        return max(self._fit(set(terms(part)), name, paper) for part in {label, *languages} for name in self.names)

    def _fit(self, label: set[str], name: frozenset[str], paper: str | None) -> float:
        implied = _IMPLIED.get(self.form, set())
        wanted = name - implied or name
        own_papers = {"document", paper}
        covered = _weight(label & wanted)
        if label & own_papers and not label & wanted & PAPERS:
            covered += 0.8 * _weight(list(wanted & PAPERS)[:1]) * ("document" in label)
        if "amount" in label and "total" in wanted - label:
            covered += _weight(["total"]) / 2
        if "size" in label and label & wanted & _UNITS:
            covered += 0.5
        score = covered / max(_weight(wanted), 0.1)
        hinted = [(term, 0.5 - 0.02 * at) for at, term in enumerate(self.described) if term in label - wanted - implied]
        score += min(sum(_weight([term]) * worth for term, worth in hinted), 0.5) * (1 - min(score, 1) / 2)
        if label & implied:
            score += 0.1 if score or self.form != "date" else 0.4
        if score and label & own_papers - name:
            score += 0.1
        foreign = label - name - implied - own_papers - set(self.described) - _UNITS
        unknown = min(0.25 * len(foreign - KNOWN), 0.75)
        mild = GENERAL - {"number", "date"} if self.form in ("party", "address") else GENERAL
        return score - unknown - sum(0.1 if term in mild else 0.6 for term in foreign & KNOWN)


def _weight(found: Iterable[str]) -> float:
    return sum(0.4 if term in GENERAL else 1 for term in found)


@lru_cache(maxsize=4096)
def sense_of(column: Column) -> Sense:
    name = terms(regex.sub(r"(?i)(?<=[\W_]|\p{Ll})to$", " end", column.name) if column.kind == "date" else column.name)
    described = [*terms(_ASIDE.sub("", column.description)), *terms(column.unit or "")]
    if "total" in name and not {"net", "tax", "line", "part", "discount", "quantity"} & {*name, *described}:
        described += ["gross", "pay", "due", "rounded"]
    # A label seldom names the object that a field is nested in, unless the field's own name says too little.
    inner = [found for found in map(terms, column.path[1:][-1:]) if set(found) - GENERAL]
    names = [frozenset(found) for found in (name, *inner, *map(terms, column.synonyms)) if found]
    return Sense(_form(column, name, described), tuple(names or [frozenset([column.name])]), tuple(described))


def _form(column: Column, name: tuple[str, ...], described: list[str]) -> Form:
    if column.judged:
        return "text"
    if column.kind in NUMERIC:
        return "number"
    if column.kind != "text" or "date" in name:
        return "date"
    if CONTACTS & set(name):
        return "text"
    for form, term in (("currency", "currency"), ("address", "address"), ("code", "number")):
        if term in name:
            return form  # type: ignore[return-value]
    names_someone = described[:1] == ["name"] and "item" not in described and len(name) == 1
    return "party" if (name and set(name) <= PARTIES | {"name"} and name != ("name",)) or names_someone else "text"

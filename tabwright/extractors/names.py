"""Tell which spellings are one name: those that differ only in case, marks, spacing or legal form.

Names that are merely alike are never joined. The one is proposed for the other, for a person to decide.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import regex
from cleanco.termdata import terms_by_type

from tabwright.core.records import comparable, letters_and_digits
from tabwright.extractors.likeness import LikeNames

WORTH_PROPOSING = 0.5
"""The likeness from which a person is asked whether two names are one."""
SHORT_FORM = 2
"""A legal form of so few letters may as well be a state, a model or a surname."""
_WORD = regex.compile(r"[^\s,&]+")
_MARKS = regex.compile(r"[&®™©℠]")
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")
_BETWEEN_DIGITS = regex.compile(r"(?<=\d)[\s\p{Pd}]+(?=\d)")
_LEGAL_FORMS = {
    tuple(map(letters_and_digits, _WORD.findall(_ACCENTS.sub("", unicodedata.normalize("NFKD", term)))))
    for terms in terms_by_type.values()
    for term in terms
}
_LONGEST_FORM = max(map(len, _LEGAL_FORMS))


class NameMatch(NamedTuple):
    """The name that a spelling is given, how sure that is, and any other that it may be."""

    name: str | None
    """The name, or None where a list was given and has no such name."""
    sureness: float = 1
    rival: str | None = None
    """The name that is proposed instead."""


class _Key(NamedTuple):
    """A name without its case, marks and spacing, in two parts."""

    stem: str
    legal_form: tuple[str, ...]


def matched(
    counts: Mapping[str, int],
    listed: Sequence[str] = (),
    in_use: Collection[str] = (),
    decided: Mapping[str, str | None] | None = None,
) -> dict[str, NameMatch]:
    """Give each spelling in `counts` its name: one of those `listed`, or without a list one of its own spellings.

    The fullest spelling stands for all, but one that is `in_use` stays, so that a new document renames no earlier one.
    `decided` has the names that a person gave to some spellings.
    """
    decided = decided or {}
    chosen = [name for name in decided.values() if name]
    keys = {name: _key(name) for name in (*listed, *counts, *decided, *chosen)}
    decisions = {keys[spelling]: name for spelling, name in decided.items()}
    group_of = _groups(keys.values())
    spellings, on_list = defaultdict(list), defaultdict(list)
    for spelling in sorted(
        counts, key=lambda name: (-len(name.split()), -counts[name], -len(name), name.lower(), name)
    ):
        spellings[group_of[keys[spelling]]].append(spelling)
    for name in listed:
        on_list[group_of[keys[name]]].append(name)
    like_names = LikeNames(keys)
    for name in listed or (name for name in chosen if group_of[keys[name]] not in spellings):
        like_names.add(name)

    found: dict[str, NameMatch] = {}
    for group, members in spellings.items():
        name = min(members, key=lambda member: (member not in in_use, keys[member] in decisions))
        verdicts = [decisions[keys[member]] for member in members if keys[member] in decisions]
        # A person who joins one spelling to another name joins them all, but one who parts two legal forms does not.
        joined_to = {verdict for verdict in verdicts if verdict and group_of[keys[verdict]] != group}
        if len(joined_to) == 1:
            name = joined_to.pop()
            found |= dict.fromkeys(members, NameMatch(name))
        elif group in on_list:
            found |= {member: _from_list(member, on_list[group], keys) for member in members}
        else:
            match = NameMatch(None if listed else name)
            found |= dict.fromkeys(members, match if verdicts else _with_proposal(match, *like_names.nearest(name)))
        if not listed:
            like_names.add(name)
    found |= {spelling: NameMatch(decisions[keys[spelling]]) for spelling in counts if keys[spelling] in decisions}
    return found | {spelling: NameMatch(name) for spelling, name in decided.items()}


def _with_proposal(match: NameMatch, rival: str | None, likeness: float) -> NameMatch:
    return NameMatch(match.name, 1 - likeness, rival) if likeness >= WORTH_PROPOSING else match


def _from_list(spelling: str, names: list[str], keys: Mapping[str, _Key]) -> NameMatch:
    """Choose among the user's names that differ only in legal form, or propose one if the spelling does not tell."""
    fitting = [name for name in names if name == spelling] or [name for name in names if keys[name] == keys[spelling]]
    if fitting or len({keys[name] for name in names}) == 1:
        return NameMatch((fitting or names)[0])
    return NameMatch(None, 0, names[0])


def _groups(keys: Iterable[_Key]) -> dict[_Key, _Key]:
    """Map the keys to what they share with the other spellings of their name.

    That is the stem, unless it comes with several short forms, as in Springfield KY and Springfield KS.
    """
    short_forms = {key: tuple(word for word in key.legal_form[-1:] if len(word) <= SHORT_FORM) for key in keys}
    by_stem: dict[str, set[str]] = defaultdict(set)
    for key, form in short_forms.items():
        by_stem[key.stem].update(form)
    return {key: _Key(key.stem, form if len(by_stem[key.stem]) > 1 else ()) for key, form in short_forms.items()}


def _key(name: str) -> _Key:
    words = _WORD.findall(_ACCENTS.sub("", unicodedata.normalize("NFKD", _MARKS.sub(" ", name))))
    bare, end = tuple(map(letters_and_digits, words)), len(words)
    while length := _length_of_last_form(bare[:end]):
        end -= length
    stem = " ".join(words[:end]) or name
    return _Key("|".join(map(comparable, _BETWEEN_DIGITS.split(stem))), bare[end:])


def _length_of_last_form(words: tuple[str, ...]) -> int:
    """Count the words of the legal form that ends the name. A name's first word is never one."""
    for length in range(min(_LONGEST_FORM, len(words) - 1), 0, -1):
        if words[-length:] in _LEGAL_FORMS:
            is_model = words[-length - 1][-1:].isdigit() and len(words[-1]) <= SHORT_FORM and length == 1
            return 0 if is_model else length
    return 0

"""What a question's words say by themselves, before any table is looked at."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import regex

from tabwright.checks.numbers import find_numbers
from tabwright.checks.words import keys, stem, words
from tabwright.core.conventions import Conventions
from tabwright.core.span import Span
from tabwright.questions.pieces import Piece, bits, positions

_QUOTE = regex.compile(r"""(?<!\w)(?:'(.+?)'|"(.+?)"|‘(.+?)’|“(.+?)”|`(.+?)`)(?!\w)""")
_SYMBOLS = {">=": " at least ", "<=": " at most ", "≥": " at least ", "≤": " at most ", "!=": " not ", ">": " above ",
            "<": " below ", "==": " equal ", "=": " equal ", "n't": " not", "n’t": " not", "%": " percent"}  # fmt: skip
_SYMBOL = regex.compile(f"(?:{_QUOTE.pattern})(*SKIP)(*FAIL)|{'|'.join(_SYMBOLS)}")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_DEGREES = {
    "more": ("compare", ">"),
    "less": ("compare", "<"),
    "at_least": ("compare", ">="),
    "most": ("extreme", True),
    "least": ("extreme", False),
}
_ASKING = ("what", "which", "who", "whom", "whose", "when", "where", "how")
_PLURALS = ("people", "men", "women", "children")
Phrases = list[tuple[str, ...]]


@cache
def english() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("english.toml").read_text(encoding="utf-8"))


@cache
def phrases(listed: str) -> Phrases:
    return [keys(phrase) for phrase in listed.split(",") if phrase.strip()]


@cache
def listed_words(name: str) -> frozenset[str]:
    return frozenset(phrase[0] for phrase in phrases(english()[name]))


class Wording:
    def __init__(self, question: str, conventions: Conventions) -> None:
        self.conventions = conventions
        self.text: str = _SYMBOL.sub(lambda found: _SYMBOLS[found.group()], _without_asides(" ".join(question.split())))
        self.words = words(self.text)
        self.keys = [word.key for word in self.words]
        self.stems = [stem(key) for key in self.keys]
        self.grammar = self.mask(listed_words("grammar"))
        self.light = self.mask(listed_words("light")) & ~self.grammar
        self.boundaries = self.mask(listed_words("boundaries"))
        self.quotes = [
            Piece(found.group(found.lastindex or 0), covered, 1.5)
            for found in _QUOTE.finditer(self.text)
            if (covered := self.covering(Span(*found.span())))
        ]
        self.quoted = sum(quote.words for quote in self.quotes)
        self.cues = self._cues()
        self.cued = 0
        for cue in (cue for found in self.cues.values() for cue in found):
            self.cued |= cue.words
        self.content = bits(0, len(self.keys)) & ~(self.grammar | self.light | self.cued)
        self.numbers, self.ordinals = self._numbers()
        self.names = self._names()
        self.opening, self.yes_no = self._opening()
        self.opener = self.keys[self.opening] if self.keys and self.opening >= 0 else ""
        self.focus = 0 if self.yes_no else self._focus()
        head = self.keys[self.focus.bit_length() - 1] if self.focus else ""
        self.says_list = "list" in self.keys[: self.opening + 1] or self.keys[self.opening + 1 : self.opening + 2] in (
            ["are"],
            ["were"],
        )
        self.counts = not self.yes_no and self.keys[self.opening : self.opening + 2] in (
            ["how", "many"],
            ["how", "much"],
        )
        self.counts |= self.opener == "count"
        is_total = (
            any(cue.start < self.focus.bit_length() for cue in self.cues["sum"] + self.cues["count"])
            and "is" in self.keys[:3]
        )
        self.many = (
            not self.counts
            and not is_total
            and (self.says_list or head in _PLURALS or bool(regex.search(r"[^sui]s$", head)))
        )

    def mask(self, wanted: frozenset[str] | tuple[str, ...]) -> int:
        return sum(1 << at for at, key in enumerate(self.keys) if key in wanted)

    def covering(self, span: Span) -> int:
        return sum(1 << at for at, w in enumerate(self.words) if w.span.start < span.end and span.start < w.span.end)

    def spelled(self, mask: int) -> str:
        """From the first of these words to the last, as the question has them."""
        found = positions(mask)
        return self.text[self.words[found[0]].span.start : self.words[found[-1]].span.end]

    def found(self, listed: str) -> Iterator[int]:
        for phrase in phrases(listed):
            for at in range(len(self.keys)):
                if tuple(self.keys[at : at + len(phrase)]) == phrase:
                    yield bits(at, at + len(phrase))

    def gap(self, first: Piece[Any], second: Piece[Any]) -> float:
        """How far apart they are. Small words count for little, and going backwards costs more."""
        if not first.words or not second.words:
            return 0
        backwards = second.start < first.start
        between = bits(second.end, first.start) if backwards else bits(first.end, second.start)
        small = between & (self.grammar | self.light)
        return (between & ~small).bit_count() + 0.25 * small.bit_count() + 0.4 * backwards

    def before(self, piece: Piece[Any], kind: str, within: float = 1) -> list[Piece[Any]]:
        return [cue for cue in self.cues[kind] if cue.end <= piece.start and self.gap(cue, piece) <= within]

    def is_plural(self, piece: Piece[Any]) -> bool:
        return self.keys[piece.end - 1].endswith("s")

    def precedes_noun(self, piece: Piece[Any]) -> bool:
        return bool((self.content | self.light) >> piece.end & 1)

    def binding(self) -> list[int]:
        """The phrases that a query must give a meaning: numbers, names, and most words that say what to compute."""
        kinds = [
            kind for kind in self.cues if kind in listed_words("binding") or kind.startswith(("compare", "extreme"))
        ]
        found = [cue.words for kind in kinds for cue in self.cues[kind] if cue.meaning != "="]
        found += [piece.words for piece in (*self.quotes, *self.numbers) if self.spelled(piece.words) != "one"]
        # In `the highest percentage of ...`, a column holds the percentage.
        held = {p.words for p in self.cues["percent"] for kind in ("high", "low", "avg") if self.before(p, kind)}
        found = [words for words in found if words not in held]
        # `The Titanic` or `USD` may be what the whole table is about.
        found += [
            name.words for name in self.names if self.keys[name.start - 1] != "the" and not name.meaning.isupper()
        ]
        return list(dict.fromkeys(found))

    def runs(self, mask: int) -> list[int]:
        """The unbroken stretches of these words."""
        found: list[int] = []
        for at in positions(mask):
            if found and found[-1] >> (at - 1) & 1:
                found[-1] |= 1 << at
            else:
                found.append(1 << at)
        return found

    def _cues(self) -> dict[str, list[Piece[Any]]]:
        """A comparison's meaning is its operator, and that of `extreme` whether it is the high end."""
        lexicon = english()
        entries = [(kind, kind, listed) for kind, listed in lexicon["cues"].items()]
        entries += [("compare", operator, listed) for operator, listed in lexicon["comparisons"].items()]
        for dimension in lexicon["dimensions"]:
            for key, (kind, meaning) in _DEGREES.items():
                entries.append((f"{kind} {dimension['names']}", meaning, dimension.get(key, "")))
        matches = [(mask, kind, meaning) for kind, meaning, listed in entries for mask in self.found(listed)]
        than = self.mask(("than",))  # `Or less` ends a comparison, and `or less than` begins another.
        matches = [
            match for match in matches if not (match[0] & self.mask(("or", "and")) and match[0] << 1 & than & ~match[0])
        ]
        cues: dict[str, list[Piece[Any]]] = defaultdict(list)
        for mask, kind, meaning in matches:
            is_part = any(other != mask and other & mask == mask for other, _, _ in matches)
            if not is_part and not mask & self.quoted:
                cues[kind].append(Piece(meaning, mask, 1 + 0.2 * (mask.bit_count() - 1)))
        return cues

    def _numbers(self) -> tuple[list[Piece[float]], list[Piece[int]]]:
        numbers, ordinals = (
            [],
            [Piece(_ORDINALS.index(k) + 1, 1 << at, 1) for at, k in enumerate(self.keys) if k in _ORDINALS],
        )
        for number in find_numbers(self.text):
            value, mask = number.value(bool(self.conventions.decimal_comma)), self.covering(number.span)
            if value is None or regex.match(r"\p{L}", self.text[number.span.start - 1 : number.span.start]):
                continue
            if regex.match(r"(st|nd|rd|th)\b", self.text[number.span.end :]):
                ordinals.append(Piece(int(value), mask, 1.2))
            else:
                is_integer = abs(value) < 2**63 and value == int(value)  # Tables hold no longer ones.
                numbers.append(Piece(int(value) if is_integer else float(value), mask, 1.2))
        return numbers, ordinals

    def _names(self) -> list[Piece[str]]:
        """Capitalized words within a sentence, unless all of them are."""
        capitals = [
            at
            for at, word in enumerate(self.words)
            if self.text[word.span.start].isupper() and regex.search(r"[^.?!:]\s$", self.text[: word.span.start][-2:])
        ]
        mask = sum(1 << at for at in capitals) & ~self.grammar & ~self.quoted
        shouted = len(capitals) > 3 and not any(self.text[w.span.start].islower() for w in self.words)
        return [] if shouted else [Piece(self.spelled(run), run, 1.2) for run in self.runs(mask)]

    def _opening(self) -> tuple[int, bool]:
        """The word that begins the asking, and whether the answer is yes or no."""
        clauses = [0, *(at for at, w in enumerate(self.words) if regex.search(r"[,.:;] $", self.text[: w.span.start]))]
        for at in clauses:
            following = self.keys[at : at + 5]
            if {"if", "whether"} & set(following[1:]) and {"tell", "check", "know", "determine"} & set(following):
                return at, True
            is_polite = following[1:2] in (["you"], ["please"]) or following[:1] == ["please"]
            for ahead, key in enumerate(following if is_polite else following[:2]):
                if key in _ASKING or (key in listed_words("commands") and (is_polite or not ahead)):
                    asked = next((i for i, k in enumerate(following) if i > ahead and k in _ASKING), None)
                    return at + (asked if asked and key in ("tell", "know") else ahead), False
                if key in listed_words("yes_no_openers") and not ahead and not is_polite:
                    return at, True
        asking = [at for at, key in enumerate(self.keys) if key in ("what", "which", "how")]
        if asking and self.text.rstrip().endswith("?"):
            return asking[0], False
        is_statement = bool(self.mask(listed_words("yes_no_openers")) or self.cues["every"] or self.cues["no"])
        return -1, is_statement and not self.text.rstrip().endswith("?")

    def _focus(self) -> int:
        """The words that name what is asked for."""
        numbers = sum(number.words for number in self.numbers)
        inner = sum({cue.words for kind in ("count", "avg", "sum") for cue in self.cues[kind]})
        focus = 0
        if self.keys[self.opening : self.opening + 1] in (["who"], ["when"], ["where"]):
            return 0
        for at in range(self.opening + 1, len(self.keys)):
            bit = 1 << at
            is_kind_of = self.keys[at] == "of" and self.keys[at - 1] in (
                "type",
                "types",
                "kind",
                "kinds",
                "list",
                "range",
            )
            is_verb = self.keys[at].endswith("ed") and bool(focus >> (at - 1) & 1) and self.keys[at - 1].endswith("s")
            is_verb |= self.keys[at] in listed_words("verbs")
            is_verb |= self.opener == "which" and self.keys[at + 1 : at + 2] == ["the"]
            if (
                (is_verb or bit & (self.boundaries | self.mask(("the",))))
                and focus
                and not is_kind_of
                and not bit & inner
            ):
                break
            if not bit & (self.grammar | self.cued | numbers) and self.keys[at] not in ("list", "me"):
                focus |= bit
        return focus


def _without_asides(question: str) -> str:
    question = regex.sub(r"(?i)[,(]? ?\b(rounded|round it|round) (to|off|up|down)\b[^?.)]*\)?", "", question)
    first, *later = regex.split(r"(?<=[?]|\p{L}{4}[.!])\s+(?=[\p{Lu}(])", question)
    asides = phrases(english()["asides"])
    kept = [sentence for sentence in later if not any(keys(sentence)[: len(aside)] == aside for aside in asides)]
    has_question = "?" in first or any(keys(first)[:1] == (command,) for command in listed_words("commands"))
    return " ".join([first, *(kept if has_question else later)])

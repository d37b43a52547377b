"""Whether an answer is right, by the rule of DataBench (Osés Grijalba et al., 2024)."""

import math
import re
import warnings
from datetime import date
from typing import Any

import pandas

_ENDS = "[]'\" "
_EMPTY = ("", "nan", "np.nan", "None")
_TRUTH = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}


def is_right(answer: Any, label: Any, answer_type: str) -> bool:
    """Whether an answer equals its label, when both are compared as they print."""
    mine, theirs = str(answer).strip(_ENDS), str(label).strip(_ENDS)
    if mine in _EMPTY or theirs in _EMPTY:
        return mine in _EMPTY and theirs in _EMPTY
    if answer_type == "boolean":
        return mine.lower() in _TRUTH and _TRUTH[mine.lower()] is _TRUTH.get(theirs.lower())
    sides = [text.split(",") if answer_type.startswith("list") else [text] for text in (mine, theirs)]
    try:
        if "number" in answer_type:
            first, second = ([_hundredths(item) for item in side if item.strip()] for side in sides)
            return len(first) == len(second) and set(first) == set(second)
    except (ValueError, OverflowError):
        return False
    texts = [["" if item.strip(_ENDS) in _EMPTY else item.strip(_ENDS) for item in side] for side in sides]
    if len(texts[0]) != len(texts[1]):
        return False
    return set(texts[0]) == set(texts[1]) or (_days(texts[0]) or set()) == _days(texts[1])


def _hundredths(text: str) -> int:
    """Return a number as whole hundredths. Further decimals are cut off, not rounded."""
    return math.trunc(float(re.sub(r"[^\d.-]", "", text)) * 100)


def _days(texts: list[str]) -> set[date] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return {pandas.to_datetime(text).date() for text in texts}
    except (ValueError, TypeError, OverflowError):
        return None

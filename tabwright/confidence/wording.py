"""Say in a reader's words what speaks against a cell."""

from tabwright.confidence.calibration import Calibration
from tabwright.core.extraction import Signals

DOUBT_WEIGHT = -0.3
"""A signal that weighs less than this is named as a doubt."""
_WORDS = {
    "model unsure": "the model was unsure of the value",
    "model unsure that it is stated": "the model was unsure that the document states it",
    "many words": "it has many words",
    "match judged": "it is a judgement, which no check can confirm",
    "shares its words": "another cell cites the same words",
    "questioned": "the critique questioned it",
    "empty unsure": "the model was unsure that the document lacks it",
    "empty after a refusal": "a value was proposed, and failed a check",
    "unusual length": "its length is unusual for its column",
    "unusual form": "its form is unusual for its column",
    "usually filled": "other rows mostly have a value here",
    "words uncited": "the text has words that other documents give for it",
    "tagger unsure": "the tagger was unsure of it",
    "rule unsure": "its rule has been wrong before",
    "wrong on held-out records": "its extractor has been wrong on this field",
    "OCR unsure": "the scan is hard to read there",
    "long in a scan": "a long text in a scan is easily misread",
    "letters like digits": "it has letters that look like digits",
    "ends in mid-phrase": "it ends in the middle of a phrase",
    "match fuzzy": "the document spells it differently",
    "match joined": "it was put together from pieces",
    "match converted": "the model converted it",
    "match computed": "the model computed it",
    "match read": "it was read from a picture, or from other words",
    "no evidence": "it cites no words",
    "rival value": "the document gives another value too",
    "earlier value refused": "an earlier value failed a check",
    "extractors differ": "another reading gave another value",
}


def doubts_in_words(signals: Signals, calibration: Calibration) -> list[str]:
    """Return what lowers a cell's confidence, the weightiest first. What holds for its whole column is left out."""
    weighed = sorted((calibration.weights.get(name, 0) * value, name) for name, value in signals.items())
    return [_WORDS[name] for weight, name in weighed if weight < DOUBT_WEIGHT and name in _WORDS]

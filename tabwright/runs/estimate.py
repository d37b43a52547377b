"""What a run would spend, from the lengths of a sample of its documents. No model is asked."""

import math
from collections.abc import Iterable
from statistics import mean

from tabwright.core.document import Document
from tabwright.core.profile import ModelProfile
from tabwright.core.schema import Schema
from tabwright.core.usage import Usage
from tabwright.llm.hosted.prices import token_prices
from tabwright.modules import shapes
from tabwright.runs.plan import sample
from tabwright.runs.runtime import Runtime

CHARACTERS_PER_TOKEN = 3.5
INSTRUCTIONS = 400
"""How many tokens a prompt has before its fields and text."""
TOKENS_PER_CELL, ROWS_PER_TABLE, COLUMNS_UNKNOWN = 10, 3, 8
REVISIONS = 1.3
"""The factor by which revisions add to the calls and tokens."""
HOSTED_SECONDS_PER_CALL, HOSTED_REPLY_RATE = 1, 60
EMBEDDED_PROMPT_RATE, EMBEDDED_REPLY_RATE = 45, 25


def estimated(
    documents: Iterable[Document], count: int, schema: Schema | None, runtime: Runtime
) -> tuple[Usage, float]:
    """Estimate the calls, tokens and seconds that `count` documents like these will take.

    It leaves out what learned extractors would save.
    """
    lengths = [len(text) for text in sample(documents, runtime.parsers)]
    if not lengths:
        return Usage(), 0
    settings, tables = runtime.settings, schema.tables if schema else []
    profile = ModelProfile().preset(runtime.strategy)
    passages = mean(math.ceil(length / profile.passage_size) for length in lengths)
    readings = max(math.ceil(sum(len(table.columns) for table in tables) / profile.fields_per_call), 1)
    cells = sum(len(table.columns) * (1 if table.single else ROWS_PER_TABLE) for table in tables) or COLUMNS_UNKNOWN
    fields = len(shapes.describe(schema.root)) if schema else 0
    times = count * (REVISIONS if settings.rounds else 1)
    calls = times * passages * readings
    text = times * (readings * mean(lengths) + passages * fields) / CHARACTERS_PER_TOKEN
    prompt, reply = text + calls * INSTRUCTIONS, times * passages * cells * TOKENS_PER_CELL
    if runtime.hosted:
        seconds = (calls * HOSTED_SECONDS_PER_CALL + reply / HOSTED_REPLY_RATE) / min(settings.concurrency, count)
    else:  # The instructions are cached.
        seconds = text / EMBEDDED_PROMPT_RATE + reply / EMBEDDED_REPLY_RATE
    prices = token_prices(settings, runtime.hosted)
    cost = prompt * prices[0] + reply * prices[1] if prices else None
    return Usage(round(calls), round(prompt), round(reply), cost), seconds

"""Print the embedded model's tokens a second: of the bare network, and through Tabwright's process with a grammar.

python benchmarks/runtime.py
"""

import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import print_head, print_row

from tabwright.core.settings import load_settings
from tabwright.core.threads import in_parallel
from tabwright.llm.batching import Batcher, Sequence
from tabwright.llm.embedded import CONTEXT_TOKENS, EmbeddedEngine
from tabwright.llm.paged import Network
from tabwright.llm.tokenizer import Tokenizer
from tabwright.llm.weights import READY, prepared

# Prompts at once, words that they share, words of their own, and tokens in each reply.
LOADS = {"Prompt": (2, 0, 300, 1), "Prompt, mostly shared": (8, 200, 20, 1), "Reply, 16 at once": (16, 0, 1, 32)}
WORDS = ["the", "ship", "left", "port", "with", "nine", "crew", "and", "came", "back", "late", "that", "night", "tea"]
Generate = Callable[[list[str], int], object]


def bare(folder: Path) -> Generate:
    tokenizer, batcher = Tokenizer(folder), Batcher(Network(folder / READY, CONTEXT_TOKENS))

    def generate(prompts: list[str], most: int) -> None:
        sequences = [Sequence(tokenizer.prompt([{"role": "user", "content": prompt}])) for prompt in prompts]
        lengths = {sequence: len(sequence.tokens) + most for sequence in sequences}
        batcher.sequences += sequences
        while batcher.sequences:
            for sequence, scores in batcher.step():
                sequence.tokens.append(int(scores.argmax()))
                if len(sequence.tokens) == lengths[sequence]:
                    batcher.remove(sequence)

    return generate


def ours(folder: Path) -> Generate:
    engine, shape = EmbeddedEngine(folder), {"type": "array", "items": {}, "minItems": 40}

    def ask(most: int, prompt: str) -> object:
        messages = [{"role": "user", "content": prompt}]
        return engine._ask({"messages": messages, "shape": shape, "max_tokens": most, "temperature": 0})

    return lambda prompts, most: in_parallel(partial(ask, most), prompts, len(prompts))


def rates(generate: Generate) -> list[float]:
    """Each word is one token. A reply's time is what it adds to that of its prompt."""
    chance, found = random.Random(0), []

    def seconds(count: int, shared: int, own: int, most: int) -> float:
        opening = chance.choices(WORDS, k=shared)
        prompts = [" ".join(opening + chance.choices(WORDS, k=own + 3)) for _ in range(count)]
        began = time.monotonic()
        generate(prompts, most)
        return time.monotonic() - began

    seconds(1, 0, 1, 2)
    for count, shared, own, most in LOADS.values():
        reading = seconds(count, shared, own, 1)
        writing = seconds(count, shared, own, most) - reading if most > 1 else 0
        found.append(count * (most - 1) / writing if writing else count * (shared + own + 3) / reading)
    return found


if __name__ == "__main__":
    settings = load_settings()
    model = prepared(settings.model, settings.cache, print)
    print_head("Tokens a second", "Bare network", "Tabwright", "Ratio")
    for load, theirs, own in zip(LOADS, rates(bare(model)), rates(ours(model)), strict=True):
        print_row(load, f"{theirs:.0f}", f"{own:.0f}", f"{own / theirs:.2f}")

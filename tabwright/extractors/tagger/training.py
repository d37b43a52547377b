"""Fine-tune the encoder on where the records' values stand in their documents."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tabwright.core.fields import flat_tables, name_of
from tabwright.core.records import rows_at
from tabwright.core.schema import Column, Table
from tabwright.core.settings import DEFAULT_EMBEDDER
from tabwright.core.span import Span
from tabwright.extractors.samples import Sample, places_of_value, values_of
from tabwright.extractors.tagger.alignment import Aligned, aligned
from tabwright.extractors.tagger.heads import LONGEST_VALUE, Heads, heads_for
from tabwright.extractors.tagger.mentions import link_scores
from tabwright.extractors.tagger.network import TaggerNetwork, load_tokenizer
from tabwright.extractors.tagger.tagging import Tagger
from tabwright.extractors.tagger.tokens import Tokens, padded
from tabwright.extractors.trust import held_out
from tabwright.grounding import cues
from tabwright.grounding.values.origin import Origin

MOST_TOKENS = 600_000
"""The most tokens that training reads in all, which bounds its time."""
FEWEST_EPOCHS, MOST_EPOCHS, FEWEST_STEPS = 3, 10, 600
STEP_TOKENS = 400
LONGEST_DOCUMENT = 3000
HELD_OUT_SHARE, FEWEST_HELD_OUT, MOST_HELD_OUT = 0.25, 40, 300
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODER_RATE, HEAD_RATE = 2e-4, 2e-3
LANGUAGE_SAMPLES, LANGUAGE_CHARACTERS = 50, 200
"""The language is told from the first characters of so many samples."""
STEPS_PER_WARM_UP_STEP = 15
"""The learning rate rises during the first steps, which are one in so many."""
PROGRESS_NOTES = 5
LARGEST_GRADIENT = 1.0
FEWEST_STEPS_PER_EPOCH = 20
LENGTH_JITTER = (0.9, 1.1)
"""Lengths are varied by a factor in this range before sorting, so that each epoch has other steps."""
IMPOSSIBLE = -1e4
"""A log-probability that stands for none at all."""

Place = tuple[int, int]
"""A value's first and last token."""


@dataclass
class TrainingExample:
    """The tokens of one document, and what the network should mark in them."""

    tokens: Tokens
    once: list[tuple[list[int], int | None, list[Place]]] = field(default_factory=list)
    """For each field that a document fills once: its slots, the right one, and its places, if any are known."""
    repeated: list[tuple[int, Place]] = field(default_factory=list)
    """The slot and place of each value of a table with several rows."""
    links: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)
    """For each table: its values' tokens, its mentions' tokens, and which belong together."""


def train_tagger(root: Table, samples: Sequence[Sample], encoder: str, note: Callable[[str], None]) -> Tagger | None:
    """Train a tagger and measure it on held-out samples. Return None if there is nothing to learn from."""
    (shuffled, count), encoder = shuffled_for_holding_out(samples), _encoder_for(samples, encoder)
    heads, tokenizer = heads_for(root, shuffled), load_tokenizer(encoder)
    examples = [
        example
        for example in _training_examples(root, heads, shuffled[count:], tokenizer)
        if 0 < len(example.tokens.ids) <= LONGEST_DOCUMENT
    ]
    if not heads.slots or not examples:
        return None
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = TaggerNetwork(encoder, heads)
    _fit(network, heads, examples, note)
    tagger = Tagger(heads=heads).holding(network.quantized(), tokenizer.to_str())
    rows = tagger.read([sample.indexed for sample in shuffled[:count]], root)
    tagger.trust = held_out(root, zip(rows, (sample.record for sample in shuffled), strict=False))
    return tagger


def shuffled_for_holding_out(samples: Sequence[Sample]) -> tuple[list[Sample], int]:
    """Return the samples in a fixed random order, and how many of the first are held out."""
    count = min(max(int(HELD_OUT_SHARE * len(samples)), FEWEST_HELD_OUT), MOST_HELD_OUT, len(samples) // 2)
    return random.Random(0).sample(list(samples), len(samples)), count


def _encoder_for(samples: Sequence[Sample], chosen: str) -> str:
    """Return the chosen encoder. The default knows English alone, so other languages get a multilingual one."""
    texts = " ".join(sample.indexed.text[:LANGUAGE_CHARACTERS] for sample in samples[:LANGUAGE_SAMPLES])
    return MULTILINGUAL if chosen == DEFAULT_EMBEDDER and Origin(texts, None).languages[0] != "en" else chosen


def _training_examples(root: Table, heads: Heads, samples: Sequence[Sample], tokenizer: Any) -> list[TrainingExample]:
    examples = [TrainingExample(Tokens(sample.indexed.source, tokenizer)) for sample in samples]
    for table in [root, *flat_tables(root)]:
        if named_by := heads.named_by.get(name_of(table)):
            for example, sample, found in zip(examples, samples, aligned(table, named_by, samples), strict=True):
                _teach_rows(example, heads, table, sample, found)
            continue
        for example, sample in zip(examples, samples, strict=True):
            rows = [sample.record] if table.single else rows_at(sample.record, table)
            label = values_of(table, rows[0]) if rows else {}
            for column in table.columns:
                if slots := heads.fields.get((name_of(table), column.name)):
                    _teach_field(example, heads, slots, sample, column, label.get(column.name))
    return examples


def _teach_field(
    example: TrainingExample, heads: Heads, slots: list[int], sample: Sample, column: Column, value: Any
) -> None:
    if value is None:
        example.once.append((slots, None, []))
        return
    spans = places_of_value(sample.indexed, column, value)
    if column.choices and not spans and cues.yes_no(column):
        spans = cues.name_mentions(sample.indexed.source, [Span(0, len(sample.indexed.text))], column)
    right = [slot for slot in slots if not column.choices or heads.slots[slot].option == value]
    # An option may be put in other words, which the network then finds by itself.
    if right and (spans or column.choices):
        example.once.append((slots, right[0], [example.tokens.covering(span) for span in spans]))


def _teach_rows(example: TrainingExample, heads: Heads, table: Table, sample: Sample, found: Aligned) -> None:
    tokens = example.tokens
    for span, name in [*((span, heads.named_by[table.name]) for span, _ in found.names), *found.values]:
        column = table.column(name)
        cell = sample.indexed.cell(column, span) if column.choices else None
        for slot in heads.fields.get((table.name, name), ()):
            if not column.choices or (cell and heads.slots[slot].option == cell.value):
                example.repeated.append((slot, tokens.covering(span)))
    owned = [(span, row) for (span, _), rows in found.values.items() for row in sorted(rows, key=str)]
    if owned and len(found.mentions) > 1:
        values, named = (np.array([tokens.covering(span)[0] for span, _ in side]) for side in (owned, found.mentions))
        example.links.append(
            (values, named, np.array([[row == mentioned for _, mentioned in found.mentions] for _, row in owned]))
        )


def _fit(network: TaggerNetwork, heads: Heads, examples: list[TrainingExample], note: Callable[[str], None]) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    steps = list(_steps(examples))
    network.to(device)
    groups = [
        {"params": list(network.layers.parameters()), "lr": ENCODER_RATE},
        {"params": [*network.shapes.parameters(), *network.output.parameters()], "lr": HEAD_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    warm = len(steps) // STEPS_PER_WARM_UP_STEP + 1
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda at: min((at + 1) / warm, 1 - at / len(steps)))
    for at, step in enumerate(steps):
        if at % (len(steps) // PROGRESS_NOTES + 1) == 0:
            note(f"Training the tagger on {len(examples):,} documents: step {at:,} of {len(steps):,}")
        inputs = padded([example.tokens.framed(window) for example in step for window in example.tokens.windows])
        outputs = iter(network(**{name: torch.from_numpy(array).to(device) for name, array in inputs.items()}).cpu())
        joined = (torch.cat([next(outputs)[1 : w.length + 1] for w in example.tokens.windows]) for example in step)
        losses = [
            loss for example, output in zip(step, joined, strict=True) for loss in _losses(heads, example, output)
        ]
        if losses:
            torch.stack(losses).sum().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
        schedule.step()


def _steps(examples: list[TrainingExample]) -> Iterator[list[TrainingExample]]:
    """Yield the examples of each training step. Documents of like length go together, so that little is padded."""
    chance, size = random.Random(0), sum(len(example.tokens.ids) for example in examples)
    epochs = min(max(-(-FEWEST_STEPS * STEP_TOKENS // size), FEWEST_EPOCHS), MOST_EPOCHS)
    step_tokens, read = min(STEP_TOKENS, size // FEWEST_STEPS_PER_EPOCH), 0
    for _ in range(epochs):
        steps: list[list[TrainingExample]] = [[]]
        for example in sorted(examples, key=lambda example: len(example.tokens.ids) * chance.uniform(*LENGTH_JITTER)):
            if steps[-1] and sum(len(member.tokens.ids) for member in [*steps[-1], example]) > step_tokens:
                steps.append([])
            steps[-1].append(example)
        for step in chance.sample(steps, len(steps)):
            if (read := read + sum(len(example.tokens.ids) for example in step)) > MOST_TOKENS:
                return
            yield step


def _losses(heads: Heads, example: TrainingExample, output: Any) -> Iterator[Any]:
    """Yield the losses for one document.

    Wherever several places are right, it is enough to find one. "None" always scores 0.
    """
    parts = output.split(heads.sizes, dim=1)
    starts, ends = parts[:2]

    def ending(slot: int, first: int, last: int) -> Any:
        scores = ends[first : first + LONGEST_VALUE, slot].log_softmax(0)
        return scores[min(last - first, len(scores) - 1)]

    for slots, right, places in example.once:
        total = torch.nn.functional.softplus(starts[:, slots].flatten().logsumexp(0))
        if right is None:
            yield total
        elif places:
            yield total - torch.stack(
                [starts[first, right] + ending(right, first, last) for first, last in places]
            ).logsumexp(0)
        else:
            yield total - starts[:, right].logsumexp(0)
    if heads.repeated:
        yield torch.nn.functional.softplus(starts[:, heads.repeated].logsumexp(1)).sum()
        for first, (slot, last) in {first: (slot, last) for slot, (first, last) in example.repeated}.items():
            yield -starts[first, slot] - ending(slot, first, last)
    for values, named, together in example.links:
        scores, prior = link_scores(parts, example.tokens, values, named)
        chances = (scores + torch.from_numpy(prior)).log_softmax(1)
        yield -chances.masked_fill(torch.from_numpy(~together), IMPOSSIBLE).logsumexp(1).sum()

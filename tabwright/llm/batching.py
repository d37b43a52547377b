"""Run many token sequences through one network, a step at a time, reading a prefix that they share only once."""

from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import openvino
from openvino import opset13 as op
from openvino._offline_transformations import paged_attention_transformation

from tabwright.llm import kernels

BLOCK = 32  # Tokens; the CPU plugin knows no other size.
CACHE_BYTES = 1_300_000_000
STEP_TOKENS = 256
MAX_RUNNING = 64
# A sequence starts only if this many blocks stay free for each that runs, so that few must be put back later.
SPARE_BLOCKS = 3


@dataclass(eq=False)
class Sequence:
    tokens: list[int]
    read: int = 0
    """How many of them are in the cache."""
    blocks: list[int] = field(default_factory=list)
    prefixes: list[int] = field(default_factory=list)
    """For each full block, a hash of all tokens up to its end."""


class Network:
    """A stateful OpenVINO model, changed to keep its keys and values in blocks."""

    def __init__(self, file: Path, most_tokens: int) -> None:
        core = openvino.Core()
        model = core.read_model(file)
        paged_attention_transformation(model)
        _score_only_wanted(model)
        options = {"KV_CACHE_PRECISION": "f16", "ENABLE_CPU_PINNING": False}
        if any(node.get_type_name() == "FakeQuantize" for node in model.get_ops()):
            options["INFERENCE_PRECISION_HINT"] = "f32"  # With bfloat16 the integer kernels are not used.
            if kernels.multiplies_slowly(core):
                kernels.as_convolutions(model)
        compiled = core.compile_model(model, "CPU", options)
        self._request = compiled.create_infer_request()
        caches = [port for port in compiled.inputs if "_cache." in port.get_any_name()]
        shapes = [[size.get_length() for size in list(port.get_partial_shape())[1:]] for port in caches]
        block_bytes = sum(
            int(np.prod(shape)) * port.element_type.size for port, shape in zip(caches, shapes, strict=True)
        )
        self.blocks = max(min(CACHE_BYTES // block_bytes, 4096), most_tokens // BLOCK + 1)
        for port, shape in zip(caches, shapes, strict=True):
            self._request.set_tensor(port, openvino.Tensor(port.element_type, [self.blocks, *shape]))

    def logits(self, parts: list[tuple[Sequence, int]]) -> np.ndarray:
        """Reads so many more tokens of each sequence. There is a row for each that is then read to its end."""
        ends = np.cumsum([count for _, count in parts])
        wanted = [end - 1 for end, (s, count) in zip(ends, parts, strict=True) if s.read + count == len(s.tokens)]
        inputs = {
            "input_ids": np.array([t for s, count in parts for t in s.tokens[s.read : s.read + count]], np.int64),
            "position_ids": np.concatenate([np.arange(s.read, s.read + count, dtype=np.int64) for s, count in parts]),
            "past_lens": np.array([s.read for s, _ in parts], np.int32),
            "subsequence_begins": np.array([0, *ends], np.int32),
            "block_indices": np.array([block for s, _ in parts for block in s.blocks], np.int32),
            "block_indices_begins": np.cumsum([0, *(len(s.blocks) for s, _ in parts)], dtype=np.int32),
            "max_context_len": np.array(max(s.read + count for s, count in parts), np.int32),
            "wanted": np.array(wanted or [0], np.int64),
        }
        for name, values in inputs.items():
            self._request.set_tensor(name, openvino.Tensor(values))
        self._request.infer()
        scores: np.ndarray = self._request.get_output_tensor(0).data
        return scores.reshape(-1, scores.shape[-1])[: len(wanted)]


def _score_only_wanted(model: openvino.Model) -> None:
    """The output layer is the largest, and only a sequence's last token needs it."""
    head = model.get_results()[0]
    while head.get_type_name() != "MatMul":
        head = head.input_value(0).get_node()
    wanted = op.parameter([-1], np.int64, name="wanted")
    wanted.output(0).set_names({"wanted"})
    head.input(0).replace_source_output(op.gather(head.input_value(0), wanted, 0).output(0))
    model.add_parameters([wanted])
    model.validate_nodes_and_infer_types()


class Batcher:
    """Sequences run in the order of their coming. When the cache is full, the latest give up their blocks."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.sequences: list[Sequence] = []
        self._free = OrderedDict[int, None].fromkeys(range(network.blocks))
        self._users = Counter[int]()
        self._block_of: dict[int, int] = {}
        self._prefix_of: dict[int, int] = {}

    def remove(self, sequence: Sequence) -> None:
        self._release(sequence)
        self.sequences.remove(sequence)

    def step(self) -> list[tuple[Sequence, np.ndarray]]:
        """The sequences that are now read to their end, each with the scores of its next token."""
        parts: list[tuple[Sequence, int]] = []
        budget = STEP_TOKENS
        for at, sequence in enumerate(self.sequences[:MAX_RUNNING]):
            if budget <= 0 or not (sequence.blocks or self._start(sequence, at)):
                break
            count = min(len(sequence.tokens) - sequence.read, budget)
            if not self._grow(sequence, sequence.read + count, self.sequences[at + 1 :]):
                break
            parts.append((sequence, count))
            budget -= count
        scores = self._network.logits(parts)
        for sequence, count in parts:
            sequence.read += count
        return list(zip((s for s, _ in parts if s.read == len(s.tokens)), scores, strict=True))

    def _start(self, sequence: Sequence, running: int) -> bool:
        """Takes the cached blocks of its prefix, if the rest of it fits."""
        while (len(sequence.blocks) + 1) * BLOCK < len(sequence.tokens):
            prefix = _next_prefix(sequence)
            if prefix not in self._block_of:
                break
            sequence.prefixes.append(prefix)
            self._take(sequence, self._block_of[prefix])
        sequence.read = len(sequence.blocks) * BLOCK
        if running and len(self._free) < (len(sequence.tokens) - sequence.read) // BLOCK + SPARE_BLOCKS * (running + 1):
            self._release(sequence)
            return False
        return True

    def _grow(self, sequence: Sequence, length: int, later: list[Sequence]) -> bool:
        needed = -(-length // BLOCK) - len(sequence.blocks)
        while len(self._free) < needed and later:
            self._release(later.pop())
        if len(self._free) < needed:
            return False
        for _ in range(needed):
            block = next(iter(self._free))
            if block in self._prefix_of:
                del self._block_of[self._prefix_of.pop(block)]
            self._take(sequence, block)
        # A step writes all its keys before it reads any, so a later sequence may share these at once.
        while len(sequence.prefixes) < length // BLOCK:
            prefix, block = _next_prefix(sequence), sequence.blocks[len(sequence.prefixes)]
            sequence.prefixes.append(prefix)
            if prefix not in self._block_of:
                self._block_of[prefix], self._prefix_of[block] = block, prefix
        return True

    def _take(self, sequence: Sequence, block: int) -> None:
        self._free.pop(block, None)
        self._users[block] += 1
        sequence.blocks.append(block)

    def _release(self, sequence: Sequence) -> None:
        for block in reversed(sequence.blocks):  # The start of a prompt is the likeliest to be wanted again.
            self._users[block] -= 1
            if not self._users[block]:
                self._free[block] = None
        sequence.blocks, sequence.prefixes, sequence.read = [], [], 0


def _next_prefix(sequence: Sequence) -> int:
    start = len(sequence.prefixes) * BLOCK
    return hash((*sequence.prefixes[-1:], *sequence.tokens[start : start + BLOCK]))

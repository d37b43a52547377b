"""Many sequences through one cache of blocks."""

import random

import pytest

from tabwright.llm.batching import BLOCK, STEP_TOKENS, Batcher, Sequence


class Network:
    """Keeps tokens where the real one keeps their keys, and holds each sequence to find its own there."""

    def __init__(self, blocks):
        self.blocks, self.tokens_read, self._cache = blocks, 0, {}

    def logits(self, parts):
        assert 0 < sum(count for _, count in parts) <= STEP_TOKENS
        written = [(slot(s, at), s.tokens[: at + 1]) for s, count in parts for at in range(s.read, s.read + count)]
        assert len(dict(written)) == len(written), "two sequences write to one place"
        assert all(0 <= block < self.blocks for (block, _), _ in written)
        self._cache |= written
        self.tokens_read += len(written)
        for sequence, count in parts:
            # A key depends on all the tokens before it.
            for at in {*range(0, sequence.read + count, BLOCK // 2), sequence.read + count - 1}:
                assert self._cache[slot(sequence, at)] == sequence.tokens[: at + 1]
        return [sum(s.tokens) % 1000 for s, count in parts if s.read + count == len(s.tokens)]


def slot(sequence, at):
    return sequence.blocks[at // BLOCK], at % BLOCK


def alone(prompt, more):
    tokens = list(prompt)
    for _ in range(more):
        tokens.append(sum(tokens) % 1000)
    return tokens


def finish(batcher, prompts, more):
    """Returns how often a sequence was put back."""
    lengths = {Sequence(list(prompt)): len(prompt) + more for prompt in prompts}
    batcher.sequences += lengths
    put_back = 0
    while batcher.sequences:
        before = {sequence: sequence.read for sequence in batcher.sequences}
        ready = batcher.step()
        put_back += sum(sequence.read < read for sequence, read in before.items())
        for sequence, token in ready:
            sequence.tokens.append(token)
            if len(sequence.tokens) == lengths[sequence]:
                batcher.remove(sequence)
    assert [sequence.tokens for sequence in lengths] == [alone(prompt, more) for prompt in prompts]
    return put_back


def test_a_shared_prefix_is_read_once_even_for_a_sequence_that_comes_later():
    network, prefix = Network(100), list(range(10 * BLOCK))
    batcher = Batcher(network)
    finish(batcher, [[*prefix, 500 + number] for number in range(8)], more=1)
    assert network.tokens_read == len(prefix) + 8
    finish(batcher, [[*prefix, 600]], more=1)
    assert network.tokens_read == len(prefix) + 9


def test_a_prompt_that_is_cached_to_its_end_is_still_scored():
    batcher = Batcher(Network(20))
    for _ in range(2):
        finish(batcher, [list(range(2 * BLOCK))] * 2, more=2)


def test_equal_blocks_after_different_beginnings_are_not_shared():
    network, same = Network(20), [7] * (BLOCK + 1)
    finish(Batcher(network), [[number] * BLOCK + same for number in (1, 2)], more=1)
    assert network.tokens_read == 2 * (2 * BLOCK + 1)


def test_a_full_cache_puts_sequences_back_and_all_finish():
    assert finish(Batcher(Network(12)), [[number] * 10 for number in range(6)], more=8 * BLOCK) > 0


@pytest.mark.parametrize("seed", range(8))
def test_no_sequence_ever_reads_what_another_wrote_over(seed):
    chance = random.Random(seed)
    batcher = Batcher(Network(chance.randint(11, 24)))
    for _ in range(3):
        openings = [[number] * chance.randint(0, 4 * BLOCK) for number in range(3)]
        prompts = [chance.choice(openings) + chance.choices(range(3), k=chance.randint(1, 40)) for _ in range(6)]
        finish(batcher, prompts, more=chance.randint(1, 5 * BLOCK))

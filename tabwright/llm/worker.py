"""The embedded model's own process: JSON lines in, JSON lines out.

OpenVINO holds the interpreter lock for a whole step and prints to standard output, so it cannot
share a process with the flow.
"""

import json
import queue
import re
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import openvino
import openvino_genai as genai

from tabwright.core.child import incoming, reply_stream

CONTEXT_TOKENS = 4096
CACHE_GB = 1
MAX_RUNNING = 64
STEP_TOKENS = 256
FULL_PERCENT = 70
# A request waits for another's prompt to be cached when that saves it at least this many tokens.
WORTH_WAITING = 24


@dataclass
class Job:
    id: int
    tokens: list[int]
    config: genai.GenerationConfig
    handle: Any = None
    unread: int = 0
    """The tokens of its prompt that are not in the cache, until all are."""


class Batcher:
    """Feeds requests to the continuous-batching pipeline so that a shared prefix is read once."""

    def __init__(self, folder: Path, replies: TextIO) -> None:
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        scheduler.cache_size = CACHE_GB
        scheduler.max_num_batched_tokens = STEP_TOKENS
        self.pipeline = genai.ContinuousBatchingPipeline(folder, scheduler, "CPU")
        self.tokenizer = self.pipeline.get_tokenizer()
        self.markers = _markers(self.tokenizer.get_vocab())
        self.replies = replies
        self.spellings: dict[int, str] = {}
        self.waiting: list[Job] = []
        self.running: list[Job] = []
        self.cached: deque[list[int]] = deque(maxlen=MAX_RUNNING)

    def reply(self, **message: Any) -> None:
        print(json.dumps(message), file=self.replies, flush=True)

    def accept(self, request: dict[str, Any]) -> None:
        try:
            self._queue(request)
        except (RuntimeError, TypeError, ValueError) as error:
            self.reply(id=request["id"], error=str(error).strip().splitlines()[-1])

    def _queue(self, request: dict[str, Any]) -> None:
        messages = [{**message, "content": self._defused(message["content"])} for message in request["messages"]]
        prompt = self.tokenizer.apply_chat_template(messages, True, extra_context={"enable_thinking": False})
        tokens = self.tokenizer.encode(prompt, add_special_tokens=False).input_ids.data[0].tolist()
        room = CONTEXT_TOKENS - len(tokens)
        if room < min(request["max_tokens"], 256):
            self.reply(id=request["id"], overflow=f"a prompt of {len(tokens)} tokens is too long for the model")
            return
        config = genai.GenerationConfig(max_new_tokens=min(request["max_tokens"], room), logprobs=1)
        if request["temperature"]:
            config.update_generation_config(do_sample=True, temperature=request["temperature"], rng_seed=request["id"])
        if request["grammar"]:
            config.structured_output_config = genai.StructuredOutputConfig(grammar=request["grammar"])
        self.waiting.append(Job(request["id"], tokens, config))

    def step(self) -> None:
        self._admit()
        self.pipeline.step()
        for job in list(self.running):
            if job.unread and job.handle.can_read():
                job.unread = 0
                self.cached.append(job.tokens)
            if job.handle.get_status() != genai.GenerationStatus.RUNNING:
                self.running.remove(job)
                self._finish(job)

    def _admit(self) -> None:
        """Only as many as the cache holds. Beyond that, the runtime drops prompts and reads them over and over."""
        is_full = self.pipeline.get_metrics().cache_usage > FULL_PERCENT
        for job in list(self.waiting):
            unread = sum(other.unread for other in self.running)
            if self.running and (len(self.running) >= MAX_RUNNING or unread >= STEP_TOKENS or is_full):
                break
            now = max((_shared(job.tokens, tokens) for tokens in self.cached), default=0)
            soon = max((_shared(job.tokens, o.tokens) for o in self.running if o.unread), default=0)
            if soon - now < WORTH_WAITING:
                prompt = openvino.Tensor(np.array([job.tokens], dtype=np.int64))
                job.handle = self.pipeline.add_request(job.id, prompt, job.config)
                job.unread = max(len(job.tokens) - now, 1)
                self.waiting.remove(job)
                self.running.append(job)

    def _finish(self, job: Job) -> None:
        if job.handle.get_status() != genai.GenerationStatus.FINISHED:
            self.reply(id=job.id, overflow="the request does not fit the model's cache")
            return
        output = job.handle.read_all()[0]
        self.reply(
            id=job.id,
            text=self.tokenizer.decode(output.generated_ids),
            cut_off=output.finish_reason == genai.GenerationFinishReason.LENGTH,
            logprob=sum(output.generated_log_probs),
            tokens=list(zip(map(self._spelled, output.generated_ids), output.generated_log_probs, strict=False)),
            prompt_tokens=len(job.tokens),
            reply_tokens=len(output.generated_ids),
        )

    def _spelled(self, token: int) -> str:
        if token not in self.spellings:
            self.spellings[token] = self.tokenizer.decode([token])
        return self.spellings[token]

    def _defused(self, text: str) -> str:
        """A document that spells a chat marker must not be able to end its turn."""
        for marker in self.markers:
            text = text.replace(marker, f"< {marker[1:]}")
        return text


def _markers(vocabulary: dict[Any, int]) -> list[str]:
    tokens = (token.decode(errors="ignore") if isinstance(token, bytes) else token for token in vocabulary)
    return [token for token in tokens if re.fullmatch(r"<[|/]?\w+\|?>", token)]


def _shared(first: list[int], second: list[int]) -> int:
    differing = (at for at, (mine, theirs) in enumerate(zip(first, second, strict=False)) if mine != theirs)
    return next(differing, min(len(first), len(second)))


def serve(folder: Path, replies: TextIO) -> None:
    requests = incoming()
    batcher = Batcher(folder, replies)
    while True:
        if not batcher.waiting and not batcher.running:
            batcher.accept(requests.get())
        try:
            while True:
                # The pause lets the listener run, and lets a burst of requests arrive whole.
                batcher.accept(requests.get(timeout=0.003))
        except queue.Empty:
            pass
        if batcher.waiting or batcher.running:
            batcher.step()


def convert(gguf_file: Path) -> None:
    """Save the model beside the GGUF file in OpenVINO's format, which loads eight times as fast."""
    tokenizer = genai.Tokenizer(gguf_file, enable_save_ov_model=True)
    scheduler = genai.SchedulerConfig()
    scheduler.num_kv_blocks = 1
    genai.ContinuousBatchingPipeline(gguf_file, tokenizer, scheduler, "CPU", enable_save_ov_model=True)


def main() -> None:
    replies = reply_stream()
    path = Path(sys.argv[1])
    if path.is_dir():
        serve(path, replies)
    else:
        convert(path)


if __name__ == "__main__":
    main()

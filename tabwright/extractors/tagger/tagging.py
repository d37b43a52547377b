"""Run the trained tagger over a batch of documents. It needs neither PyTorch nor Transformers."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from tabwright.core.extraction import Row
from tabwright.core.schema import Table
from tabwright.extractors.tagger.decoding import TagDecoder
from tabwright.extractors.tagger.heads import Heads
from tabwright.extractors.tagger.tokens import Tokens, padded
from tabwright.extractors.trust import Trust
from tabwright.grounding.indexed import IndexedDocument

BATCH_TOKENS = 768
DIGEST_LENGTH = 16


class Tagger(BaseModel):
    """A trained tagger. Its weights are stored apart from it, and `digest` names them."""

    heads: Heads
    digest: str = Field(default="", pattern="^[0-9a-f]*$")
    trust: Trust = {}
    _network: bytes = b""
    _vocabulary: str = ""
    _teachers: tuple[str, ...] = ()

    @property
    def weights(self) -> tuple[bytes, str]:
        """The network and its vocabulary."""
        return self._network, self._vocabulary

    @property
    def teachers(self) -> list[str]:
        """The SHA-256 digests of the texts that it was trained on, if that was in this run."""
        return list(self._teachers)

    def remember_teachers(self, texts: Iterable[str]) -> None:
        self._teachers = tuple(hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts)

    def holding(self, network: bytes, vocabulary: str) -> "Tagger":
        """Give the tagger these weights and their digest, and return it."""
        self._network, self._vocabulary = network, vocabulary
        self.digest = hashlib.sha256(network + vocabulary.encode()).hexdigest()[:DIGEST_LENGTH]
        return self

    def __getstate__(self) -> dict[Any, Any]:
        """Return the state without the loaded network, which cannot be sent to another process."""
        return super().__getstate__() | {"__dict__": {name: getattr(self, name) for name in Tagger.model_fields}}

    def files(self, folder: Path) -> dict[Path, bytes]:
        """Return the files in which the weights are saved in a folder, with their content."""
        stem = folder / f"tagger-{self.digest}"
        return {stem.with_suffix(".onnx"): self._network, stem.with_suffix(".json"): self._vocabulary.encode()}

    def load(self, folder: Path) -> None:
        """Read the weights from a folder. Raise `ValueError` if they do not have the tagger's digest."""
        expected, (network, vocabulary) = self.digest, self.files(folder)
        if self.holding(network.read_bytes(), vocabulary.read_bytes().decode()).digest != expected:
            raise ValueError(f"{network.name} or {vocabulary.name} is damaged")

    def read(self, documents: Sequence[IndexedDocument], root: Table) -> list[Row]:
        """Return the root row of each document, with the values that the network marks."""
        texts = [Tokens(indexed.source, self._tokenizer) for indexed in documents]
        outputs = [np.zeros((len(tokens.ids), sum(self.heads.sizes)), np.float32) for tokens in texts]
        windows = [(window, at) for at, tokens in enumerate(texts) for window in tokens.windows]
        windows.sort(key=lambda pair: pair[0].length)
        while windows:
            batch = [windows.pop() for _ in range(min(BATCH_TOKENS // windows[-1][0].length, len(windows)))]
            [found] = self._session.run(None, padded([texts[at].framed(window) for window, at in batch]))
            for (window, at), output in zip(batch, found, strict=True):
                outputs[at][slice(*window)] = output[1 : window.length + 1]
        return [TagDecoder(self.heads, *parts).record(root) for parts in zip(documents, texts, outputs, strict=True)]

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_str(self._vocabulary)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The checks need a core too.
        usable = [
            name
            for name in ("CUDAExecutionProvider", "CPUExecutionProvider")
            if name in onnxruntime.get_available_providers()
        ]
        return onnxruntime.InferenceSession(self._network, options, providers=usable)

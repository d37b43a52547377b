import csv
import os
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from support import ChatServer

from tabwright.grounding.words import stems

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.register_profile("long", derandomize=True, max_examples=3000, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=4, help="How often the test of killed runs kills.")


def pytest_collection_modifyitems(items):
    """The slow tests of real models go first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: "real_model" not in item.keywords)


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("TABWRIGHT_") and name != "TABWRIGHT_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.setenv("TABWRIGHT_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def server():
    chat = ChatServer()
    yield chat
    chat.shutdown()
    chat.server_close()
    assert not chat.faults, chat.faults[0]


@pytest.fixture
def no_prefect(monkeypatch):
    """A run in this process works through its batches in turn, so that its calls have an order."""

    def spread(self, batches, work, commit, at_once):
        for batch in batches:
            commit(work(batch))

    monkeypatch.setattr("tabwright.runs.spreading.Spread.__call__", spread)


@pytest.fixture
def word_vectors(monkeypatch):
    """In place of the embedding model: texts are as similar as the words that they share."""

    def embed(model, texts):
        vectors = np.full((len(texts), 512), 1e-6, dtype=np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            vector[[zlib.crc32(word.encode()) % 512 for word in stems(text)]] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    for module in ("memory.bank", "tools.search"):
        monkeypatch.setattr(f"tabwright.{module}.embed", embed)
    monkeypatch.setattr("tabwright.runs.inference.remembering", lambda model: partial(embed, model))


@pytest.fixture(scope="session")
def tiny_model():
    """The folder of a real model that is small enough to run in seconds."""
    from huggingface_hub import snapshot_download

    return Path(
        snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"])
    )


@pytest.fixture(scope="session")
def tiny_gguf(tiny_model, tmp_path_factory):
    from gguf_file import write_gguf

    write_gguf(tiny_model, file := tmp_path_factory.mktemp("model") / "tiny.gguf")
    return file


@pytest.fixture(autouse=True)
def csv_field_limit():
    """The reader sets this for the whole process, also to the small limit of a test."""
    before = csv.field_size_limit()
    yield
    csv.field_size_limit(before)

"""Sentence embeddings, from a model that is loaded only when the first is needed."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from tabwright.core import extras
from tabwright.core.errors import TabwrightError
from tabwright.core.settings import DEFAULT_EMBEDDER
from tabwright.llm.downloads import announce, downloaded
from tabwright.llm.onnx_encoder import FILES, OnnxEncoder
from tabwright.llm.pretrained import pretrained

DEFAULT_AS_ONNX = "Xenova/all-MiniLM-L6-v2"
REMEMBERED_TEXTS = 20_000
RETRY_SECONDS = 600
"""A model that failed to load is not tried again for so long, or offline every document would wait for it."""
Encode = Callable[[Sequence[str]], np.ndarray]
_models: dict[str, Encode] = {}
_failures: dict[str, tuple[float, TabwrightError]] = {}
_lock = threading.Lock()


def embed(model: str, texts: Sequence[str]) -> np.ndarray:
    """Return one unit vector for each text."""
    with _lock:
        if model in _failures and time.monotonic() < _failures[model][0]:
            raise _failures[model][1].with_traceback(None)
        if model not in _models:
            try:
                _models[model] = _load(model)
            except TabwrightError as error:
                _failures[model] = time.monotonic() + RETRY_SECONDS, error
                raise
        return np.asarray(_models[model](list(texts)), dtype=np.float32)


@cache
def remembering(model: str) -> Encode:
    """Return an `embed` that remembers its vectors, for short texts that keep coming back, such as names of columns."""
    known: dict[str, np.ndarray] = {}
    report = cache(announce)

    def remembered(texts: Sequence[str]) -> np.ndarray:
        vectors = {text: vector for text in texts if (vector := known.get(text)) is not None}
        if new := [text for text in dict.fromkeys(texts) if text not in vectors]:
            try:
                vectors.update(zip(new, embed(model, new), strict=True))
            except TabwrightError as error:
                report(f"Words are compared by their spelling alone. {error}")
                raise
            if len(known) < REMEMBERED_TEXTS:
                known.update(vectors)
        return np.stack([vectors[text] for text in texts])

    return remembered


def _load(model: str) -> Encode:
    folder = Path(model).expanduser()
    # With modules.json, a model may pool in another way, which only Sentence Transformers knows.
    if (folder / FILES[0]).is_file() and not (folder / "modules.json").exists():
        return OnnxEncoder(folder)
    if model == DEFAULT_EMBEDDER:
        try:
            return OnnxEncoder(_default_folder())
        except TabwrightError:
            if not extras.is_installed("torch"):
                raise
    extras.require("torch", f"The embedding model {model}")
    from sentence_transformers import SentenceTransformer

    loaded = pretrained("embedding model", model, partial(SentenceTransformer, device="cpu"))
    return partial(loaded.encode, normalize_embeddings=True, show_progress_bar=False)


def _default_folder() -> Path:
    from huggingface_hub import try_to_load_from_cache

    network, vocabulary = (try_to_load_from_cache(DEFAULT_AS_ONNX, name) for name in FILES)
    is_cached = isinstance(network, str) and isinstance(vocabulary, str)
    return Path(str(vocabulary)).parent if is_cached else downloaded(DEFAULT_AS_ONNX, FILES)

"""Sentence embeddings, from a model that is loaded only when the first is needed."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tabwright.llm.pretrained import pretrained

_models: dict[str, Any] = {}
_lock = threading.Lock()


def embed(model: str, texts: Sequence[str]) -> np.ndarray:
    """One unit vector for each text."""
    with _lock:
        if model not in _models:
            _models[model] = _load(model)
        vectors = _models[model].encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, dtype=np.float32)


def _load(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return pretrained(f"The embedding model {model}", partial(SentenceTransformer, model, device="cpu"))

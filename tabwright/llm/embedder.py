"""Sentence embeddings, from a model that is loaded only when the first is needed."""

import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from tabwright.llm.pretrained import pretrained

REMEMBERED_TEXTS = 20_000
_models: dict[str, Any] = {}
_lock = threading.Lock()


def embed(model: str, texts: Sequence[str]) -> np.ndarray:
    """One unit vector for each text."""
    with _lock:
        if model not in _models:
            _models[model] = _load(model)
        vectors = _models[model].encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, dtype=np.float32)


@cache
def remembering(model: str) -> Callable[[Sequence[str]], np.ndarray]:
    """`embed` for short texts that keep coming back, such as the names of columns."""
    known: dict[str, np.ndarray] = {}

    def remembered(texts: Sequence[str]) -> np.ndarray:
        vectors = {text: vector for text in texts if (vector := known.get(text)) is not None}
        if new := [text for text in dict.fromkeys(texts) if text not in vectors]:
            vectors.update(zip(new, embed(model, new), strict=True))
            if len(known) < REMEMBERED_TEXTS:
                known.update(vectors)
        return np.stack([vectors[text] for text in texts])

    return remembered


def _load(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return pretrained(f"The embedding model {model}", partial(SentenceTransformer, model, device="cpu"))

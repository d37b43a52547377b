"""Sentence embeddings, from a model that is loaded only when the first is needed."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from tabwright.core.errors import TabwrightError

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
    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        try:
            return SentenceTransformer(model, device="cpu", local_files_only=True)
        except (OSError, ValueError):
            return SentenceTransformer(model, device="cpu")
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise TabwrightError(f"The embedding model {model} cannot be loaded: {cause}") from error

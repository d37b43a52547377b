"""Nearest neighbours among unit vectors: exact for a few, and through an HNSW graph for many."""

import hashlib
import logging
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tabwright.core.privacy import private_folder

EXACT_UP_TO = 20_000
LINKS, BUILD_EFFORT, SEARCH_EFFORT = 24, 200, 400
logger = logging.getLogger("tabwright")


class Index:
    """A search over unit vectors.

    The file is only a saved graph: whenever it does not fit the vectors, it is built again.
    """

    def __init__(self, vectors: np.ndarray, file: Path) -> None:
        self._vectors = vectors
        self._graph = _graph(vectors, file) if len(vectors) > EXACT_UP_TO and find_spec("hnswlib") else None

    def nearest(self, query: np.ndarray, count: int) -> list[tuple[int, float]]:
        """Return the positions and cosine similarities of up to `count` vectors, the nearest first."""
        if self._graph is not None:
            with suppress(RuntimeError):  # The graph could not reach so many.
                places, distances = self._graph.knn_query(query, k=count)
                return [(int(at), 1 - float(distance)) for at, distance in zip(places[0], distances[0], strict=True)]
        scores = self._vectors @ query
        return [(int(at), float(scores[at])) for at in np.argsort(-scores, kind="stable")[:count]]


def _graph(vectors: np.ndarray, file: Path) -> Any:
    import hnswlib

    graph = hnswlib.Index("ip", vectors.shape[1])
    known = _saved_count(vectors, file)
    if known:
        graph.load_index(str(file), max_elements=len(vectors))
    else:
        logger.info("Building the memory's index")
        graph.init_index(len(vectors), M=LINKS, ef_construction=BUILD_EFFORT, random_seed=0)
    if known < len(vectors):
        graph.add_items(vectors[known:], np.arange(known, len(vectors)))
        with suppress(OSError):
            _save(graph, vectors, file)
    graph.set_ef(SEARCH_EFFORT)
    return graph


def _seal(vectors: np.ndarray, file: Path) -> str:
    """Return the number of vectors with a hash of them and of the graph's file.

    It is checked before loading, since hnswlib accepts a damaged file and can crash on it.
    """
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(np.ascontiguousarray(vectors).data)
    return f"{len(vectors)} {digest.hexdigest()}"


def _saved_count(vectors: np.ndarray, file: Path) -> int:
    """Count the first vectors that the saved graph holds. It is 0 if the graph is missing, damaged or of others."""
    try:
        seal = file.with_suffix(".seal").read_text()
        count = int(seal.partition(" ")[0])
        return count if seal == _seal(vectors[:count], file) else 0
    except (OSError, ValueError):
        return 0


def _save(graph: Any, vectors: np.ndarray, file: Path) -> None:
    private_folder(file.parent)
    partial = file.with_suffix(".partial")
    graph.save_index(str(partial))
    if partial.stat().st_size == graph.index_file_size():  # hnswlib does not report a short write.
        partial.replace(file)
        file.with_suffix(".seal").write_text(_seal(vectors, file))

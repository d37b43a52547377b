"""BERTScore F1 (Zhang et al., ICLR 2020) of short texts, each of which is encoded once."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from tabwright.llm.pretrained import pretrained

# The layer that its authors chose for each encoder, and the F1 of unrelated English sentences there.
TUNED = {"roberta-large": (17, 0.83122575), "roberta-base": (10, 0.814463)}
BATCH = 64
MOST_TOKENS = 512
FEWEST_TOKENS = 3
"""A text needs one token between the markers at its two ends."""


class BertScore:
    """The similarity of two texts, rescaled by the encoder's baseline and clipped to 0..1.

    An encoder without a baseline gives raw scores of its last layer.
    """

    def __init__(self, encoder: str) -> None:
        import transformers

        layer, self._baseline = TUNED.get(encoder.rpartition("/")[2], (None, 0.0))
        depth = {"num_hidden_layers": layer} if layer else {}
        self._model = pretrained("encoder", encoder, partial(transformers.AutoModel.from_pretrained, **depth))
        self._tokenizer = pretrained("encoder", encoder, transformers.AutoTokenizer.from_pretrained)
        self._vectors: dict[str, np.ndarray] = {}

    def encode(self, texts: Iterable[str]) -> None:
        """Compute and keep the token vectors of the texts that have not been encoded yet."""
        import torch

        new = sorted(set(texts) - self._vectors.keys(), key=len)
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            # RoBERTa's tokens hold the space before a word, so a first word needs one too.
            spaced = [f" {text.strip()}" for text in batch]
            tokens = self._tokenizer(spaced, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
            with torch.inference_mode():
                states = torch.nn.functional.normalize(self._model(**tokens).last_hidden_state, dim=-1)
            for text, vectors, mask in zip(batch, states, tokens["attention_mask"], strict=True):
                self._vectors[text] = vectors[mask.bool()].numpy()

    def __call__(self, predicted: str, label: str) -> float:
        if predicted not in self._vectors or label not in self._vectors:
            self.encode([predicted, label])
        grid = self._vectors[predicted] @ self._vectors[label].T
        if min(grid.shape) < FEWEST_TOKENS:
            return 0.0
        # The markers at both ends can be matched, but are not scored.
        precision, recall = grid.max(axis=1)[1:-1].mean(), grid.max(axis=0)[1:-1].mean()
        score = 2 * precision * recall / (precision + recall)
        return float(np.clip((score - self._baseline) / (1 - self._baseline), 0, 1))

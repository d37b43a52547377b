"""A mean-pooled sentence encoder on ONNX Runtime, which spares the default install PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tabwright.core.errors import TabwrightError

FILES = ("onnx/model.onnx", "tokenizer.json")
LONGEST_TEXT = 256
"""A text is cut after so many tokens, as all-MiniLM-L6-v2 is configured."""
BATCH = 32
"""So many texts are encoded at once."""


class OnnxEncoder:
    """A callable that turns each of some texts into a unit vector."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        network, vocabulary = (str(folder / name) for name in FILES)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The language model needs the cores.
        try:
            self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(vocabulary)
        except Exception as error:  # Neither library has a common class for its errors.
            raise TabwrightError(f"The embedding model in {folder} cannot be loaded: {error}") from error
        self._tokenizer.enable_truncation(LONGEST_TEXT)
        self._tokenizer.enable_padding()

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts], kind="stable")  # Little is padded.
        batches = [
            self._pooled([texts[at] for at in order[start : start + BATCH]]) for start in range(0, len(texts), BATCH)
        ]
        return np.concatenate(batches)[np.argsort(order)] if batches else np.empty((0, 0), np.float32)

    def _pooled(self, texts: list[str]) -> np.ndarray:
        encoded = self._tokenizer.encode_batch(texts)
        ids, mask = (
            np.array([getattr(text, part) for text in encoded], np.int64) for part in ("ids", "attention_mask")
        )
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {port.name: inputs[port.name] for port in self._session.get_inputs()})[0]
        sums = (states * mask[..., None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)

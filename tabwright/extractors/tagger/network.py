"""The tagger's network in PyTorch, and its export as a quantized ONNX model."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from tabwright.core.errors import UsageError
from tabwright.extractors.tagger.heads import Heads
from tabwright.extractors.tagger.tokens import SHAPES, padded
from tabwright.llm.pretrained import pretrained

MOST_LAYERS = 6
UNLIKELY = -5.0
"""The score that every slot starts from, since most tokens begin no value."""
PADDING_PENALTY = 1e4
"""This is taken off the attention paid to padding, which then gets none."""


def load_tokenizer(encoder: str) -> Any:
    """Load the encoder's tokenizer, set neither to pad nor to cut a text."""
    from transformers import AutoTokenizer

    tokenizer = pretrained("encoder", encoder, AutoTokenizer.from_pretrained).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


class TaggerNetwork(torch.nn.Module):
    """The first layers of a BERT encoder, with an embedding of token shapes and a linear output."""

    def __init__(self, encoder: str, heads: Heads) -> None:
        from transformers import AutoModel

        super().__init__()
        model = pretrained("encoder", encoder, AutoModel.from_pretrained)
        if model.config.model_type != "bert":
            raise UsageError(f"The tagger needs a BERT encoder such as MiniLM, which {encoder} is not; set `embedder`.")
        self.embeddings, self.layers = model.embeddings, model.encoder.layer[:MOST_LAYERS]
        self.attention_heads = model.config.num_attention_heads
        self.embeddings.requires_grad_(False)
        self.shapes = torch.nn.Embedding(SHAPES, model.config.hidden_size)
        self.output = torch.nn.Linear(model.config.hidden_size, sum(heads.sizes))
        torch.nn.init.zeros_(self.shapes.weight)
        torch.nn.init.zeros_(self.output.bias)
        torch.nn.init.constant_(self.output.bias[: len(heads.slots)], UNLIKELY)

    def forward(self, ids: Any, shapes: Any, mask: Any) -> Any:
        """Return the scores for each token.

        The layers are run by hand: that exports cleanly, and leaves out dropout, which is slow on a CPU.
        """
        words = self.embeddings.word_embeddings(ids) + self.embeddings.token_type_embeddings.weight[0]
        states = self.embeddings.LayerNorm(words + self.embeddings.position_embeddings.weight[: ids.shape[1]])
        states = states + self.shapes(shapes)
        hidden = (mask[:, None, None, :].to(states.dtype) - 1) * PADDING_PENALTY
        for layer in self.layers:
            attention, mixing = layer.attention.self, layer.attention.output
            projected = (self._split(project(states)) for project in (attention.query, attention.key, attention.value))
            attended = torch.nn.functional.scaled_dot_product_attention(*projected, attn_mask=hidden)
            states = mixing.LayerNorm(states + mixing.dense(attended.transpose(1, 2).flatten(2)))
            states = layer.output.LayerNorm(states + layer.output.dense(layer.intermediate(states)))
        return self.output(states)

    def _split(self, states: Any) -> Any:
        size = self.output.in_features // self.attention_heads
        return states.reshape(states.shape[0], -1, self.attention_heads, size).transpose(1, 2)

    def quantized(self) -> bytes:
        """Return the network as an ONNX model with 8-bit weights."""
        from onnxruntime.quantization import quantize_dynamic

        inputs = padded([([1, 2, 3], [0, 1, 0]), ([1, 2], [0, 0])])
        axes = {name: {0: "windows", 1: "tokens"} for name in (*inputs, "output")}
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            full, small = Path(folder, "full.onnx"), Path(folder, "small.onnx")
            example = tuple(map(torch.from_numpy, inputs.values()))
            names = {"input_names": list(inputs), "output_names": ["output"]}
            torch.onnx.export(self.cpu().eval(), example, full, **names, dynamic_axes=axes, dynamo=False)
            logging.disable(logging.WARNING)  # It gives advice through the root logger.
            try:
                # Without VNNI, products of full 8-bit weights overflow.
                quantize_dynamic(full, small, per_channel=True, reduce_range=True)
            finally:
                logging.disable(logging.NOTSET)
            return small.read_bytes()

"""Build an OpenVINO model from a Hugging Face checkpoint, with NumPy alone.

Weights and activations are both small integers, which a CPU multiplies about twice as fast as floats. A few
activations are far larger than the rest, so both are first rotated by a Hadamard matrix, which spreads them out
and leaves their product as it was (QuaRot, Ashkboos et al. 2024).
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors needs)
import numpy as np
import openvino
from openvino import Node
from openvino import opset13 as op
from openvino.op.util import Variable, VariableInfo
from safetensors import safe_open
from scipy.linalg import hadamard

ROTATED_TOGETHER = 64
LARGEST_WEIGHT = 63  # Without VNNI, a CPU adds two products in 16 bits, which larger weights overflow.
_ROTATION = (hadamard(ROTATED_TOGETHER) / ROTATED_TOGETHER**0.5).astype(np.float32)
_ROWS_AT_ONCE = 4096
DEFAULT_ROPE_THETA = 10000.0
SMALLEST_STEP = 1e-12  # So that a row of zeros is not divided by zero.

Quantized = tuple[Node, Node]
"""Integers, and the size of one step of them for each token."""


def write_network(folder: Path, target: Path, advance: Callable[[int], None]) -> None:
    """Save the checkpoint in a folder as an OpenVINO model.

    `advance` is called after each layer, with the number of layers.
    """
    openvino.save_model(_Builder(folder).model(advance), target, compress_to_fp16=False)


class _Builder:
    """The builder of one checkpoint's network.

    Tensors are (batch, token, width) throughout, in the stateful form that optimum-intel exports.
    """

    def __init__(self, folder: Path) -> None:
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.shards: dict[str, Path] = {}
        for shard in folder.glob("*.safetensors"):
            with safe_open(shard, framework="numpy") as file:
                self.shards |= dict.fromkeys(file.keys(), shard)
        self.heads = self.config["num_attention_heads"]
        self.key_heads = self.config.get("num_key_value_heads", self.heads)
        self.head_size = self.config.get("head_dim") or self.config["hidden_size"] // self.heads
        self.inputs = {
            name: _input(name, [-1, -1], np.int64) for name in ("input_ids", "attention_mask", "position_ids")
        }
        self.inputs["beam_idx"] = _input("beam_idx", [-1], np.int32)
        self.states: list[Node] = []

    def model(self, advance: Callable[[int], None]) -> openvino.Model:
        config, layers = self.config, self.config["num_hidden_layers"]
        table, steps = _rounded(self.weights("model.embed_tokens.weight"), 127, rotate=False)
        rows = (op.gather(op.constant(part), self.inputs["input_ids"], 0) for part in (table, steps))
        x = op.convert(next(rows), "f32") * next(rows) * _number(config.get("embedding_multiplier", 1))
        theta = config.get("rope_parameters", config).get("rope_theta", DEFAULT_ROPE_THETA)
        speeds = np.tile(theta ** -(np.arange(0, self.head_size, 2) / self.head_size), 2).astype(np.float32)
        angles = op.unsqueeze(op.convert(self.inputs["position_ids"], "f32"), [1, 3]) * op.constant(speeds)
        turn = op.cos(angles), op.sin(angles)
        residual = config.get("residual_multiplier", 1)
        for layer in range(layers):
            name = f"model.layers.{layer}"
            turned = config.get("no_rope_layers", [1] * layers)[layer]
            attended = self.attention(x, name, turn if turned else None)
            x = x + self.linear(_quantized(attended), f"{name}.self_attn.o_proj", residual)
            gate, up = self.projections(x, f"{name}.post_attention_layernorm", f"{name}.mlp", "gate_proj", "up_proj")
            x = x + self.linear(_quantized(op.swish(gate) * up), f"{name}.mlp.down_proj", residual)
            advance(layers)
        if "lm_head.weight" in self.shards:
            table, steps = _rounded(self.weights("lm_head.weight"), 127, rotate=False)
        # Unsigned and offset, so that the runtime keeps them as bytes while the activations stay floats.
        head = (op.convert(op.constant(table.view(np.uint8) ^ 128), "f32") - _number(128)) * op.constant(steps)
        x = self.norm(x, "model.norm") * _number(1 / config.get("logits_scaling", 1))
        logits = op.matmul(x, head, False, True)
        logits.output(0).set_names({"logits"})
        return openvino.Model([op.result(logits)], self.states, list(self.inputs.values()))

    def weights(self, name: str) -> np.ndarray:
        # Opened anew for each tensor, so that mapped pages do not pile up in memory.
        with safe_open(self.shards[name], framework="numpy") as file:
            tensor: np.ndarray = file.get_tensor(name)
        return tensor

    def vector(self, name: str) -> np.ndarray:
        return self.weights(name).astype(np.float32)

    def unit(self, x: Node) -> Node:
        mean = op.reduce_mean(op.power(x, _number(2)), [-1], True)
        return x * op.power(op.sqrt(mean + _number(self.config["rms_norm_eps"])), _number(-1))

    def norm(self, x: Node, name: str) -> Node:
        return self.unit(x) * op.constant(self.vector(f"{name}.weight"))

    def projections(self, x: Node, norm: str, part: str, *names: str) -> list[Node]:
        integers = _quantized(self.norm(x, norm))
        return [self.linear(integers, f"{part}.{name}") for name in names]

    def linear(self, x: Quantized, name: str, factor: float = 1) -> Node:
        integers, steps = _rounded(self.weights(f"{name}.weight"), LARGEST_WEIGHT, rotate=True)
        weights = op.convert(op.constant(integers), "f32") * op.constant(steps * np.float32(factor))
        y = op.matmul(x[0], weights, False, True) * x[1]
        return y + op.constant(self.vector(f"{name}.bias") * factor) if f"{name}.bias" in self.shards else y

    def attention(self, x: Node, layer: str, turn: tuple[Node, Node] | None) -> Node:
        def heads(y: Node, kind: str) -> Node:
            y = op.reshape(y, [0, 0, self.heads if kind == "q" else self.key_heads, self.head_size], True)
            if f"{name}.{kind}_norm.weight" in self.shards:
                y = self.norm(y, f"{name}.{kind}_norm")
            y = op.transpose(y, [0, 2, 1, 3])
            if kind == "v" or not turn:
                return y
            first, second = op.split(y, 3, 2).outputs()
            return y * turn[0] + op.concat([op.multiply(second, _number(-1)), first], -1) * turn[1]

        name = f"{layer}.self_attn"
        projected = self.projections(x, f"{layer}.input_layernorm", name, "q_proj", "k_proj", "v_proj")
        query, key, value = map(heads, projected, "qkv")
        scale = _number(self.config.get("attention_multiplier", self.head_size**-0.5))
        mask = op.unsqueeze(op.convert(self.inputs["attention_mask"], "boolean"), [1, 2])
        y = op.scaled_dot_product_attention(query, self.remembered(key), self.remembered(value), mask, scale, True)
        return op.reshape(op.transpose(y, [0, 2, 1, 3]), [0, 0, self.heads * self.head_size], True)

    def remembered(self, new: Node) -> Node:
        """Return the keys or values of all tokens so far, once for each head that reads them."""
        info = VariableInfo()
        info.data_shape = openvino.PartialShape([-1, self.key_heads, -1, self.head_size])
        info.data_type, info.variable_id = openvino.Type.f32, f"past.{len(self.states)}"
        state, empty = Variable(info), op.constant(np.zeros((1, self.key_heads, 0, self.head_size), np.float32))
        whole = op.concat([op.gather(op.read_value(empty, state), self.inputs["beam_idx"], 0), new], 2)
        self.states.append(op.assign(whole, state))
        copies = op.broadcast(op.unsqueeze(whole, 2), [1, 1, self.heads // self.key_heads, 1, 1], None, "BIDIRECTIONAL")
        return op.reshape(copies, [0, self.heads, -1, self.head_size], True)


def _input(name: str, shape: list[int], kind: type) -> Node:
    parameter: Node = op.parameter(shape, kind, name=name)
    parameter.output(0).set_names({name})
    return parameter


def _number(value: float) -> Node:
    return op.constant(np.array(value, np.float32))


def _quantized(x: Node) -> Quantized:
    """Rotate activations, and round them to integers."""
    width = x.get_output_partial_shape(0)[2].get_length()
    groups = op.matmul(op.reshape(x, [0, -1, ROTATED_TOGETHER], True), op.constant(_ROTATION), False, True)
    rotated = op.reshape(groups, [0, -1, width], True)
    step = op.reduce_max(op.absolute(rotated), [2], True) * _number(1 / 127) + _number(SMALLEST_STEP)
    low, high = _number(-128), _number(127)
    return op.fake_quantize(rotated / step, low, high, low, high, 256), step


def _rounded(weights: np.ndarray, largest: int, rotate: bool) -> tuple[np.ndarray, np.ndarray]:
    """Round weights to integers, and return them with the size of one step for each row.

    It works in slices, so that no large matrix is whole in floats.
    """
    integers, steps = np.empty(weights.shape, np.int8), np.empty((len(weights), 1), np.float32)
    for start in range(0, len(weights), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        rows = weights[part].astype(np.float32)
        if rotate:
            rows = (rows.reshape(-1, ROTATED_TOGETHER) @ _ROTATION).reshape(rows.shape)
        steps[part] = np.abs(rows).max(1, keepdims=True) / largest + SMALLEST_STEP
        integers[part] = np.rint(rows / steps[part])
    return integers, steps

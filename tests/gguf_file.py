"""Write a Hugging Face checkpoint as a Q8_0 GGUF file, with NumPy alone."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors needs)
import numpy as np
from safetensors import safe_open

from tabwright.core.errors import UsageError

ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2, "qwen3": gguf.MODEL_ARCH.QWEN3}
_Q8 = gguf.GGMLQuantizationType.Q8_0


def check_config(config: dict[str, Any], name: str) -> None:
    """Refuse a checkpoint that would convert but answer nonsense."""
    advice = "pass a GGUF file, a folder exported for OpenVINO, or a server with --base-url"
    if config.get("model_type") not in ARCHITECTURES:
        raise UsageError(
            f"Model {name} is of type {config.get('model_type')!r}, and only "
            f"{', '.join(ARCHITECTURES)} checkpoints can be converted: {advice}."
        )
    if config.get("rope_scaling") or config.get("quantization_config"):
        raise UsageError(
            f"Model {name} uses RoPE scaling or is already quantized, so it cannot be converted: {advice}."
        )


def write_gguf(folder: Path, target: Path) -> None:
    config = _read_json(folder / "config.json")
    check_config(config, str(folder))
    writer = gguf.GGUFWriter(target, config["model_type"], use_temp_file=True)
    _add_shape(writer, config)
    _add_tokenizer(writer, folder, config)
    for name, weights in _tensors(folder, config):
        if weights.ndim == 2 and weights.shape[1] % 32 == 0:
            writer.add_tensor(name, _quantized(weights), raw_dtype=_Q8)
        else:
            writer.add_tensor(name, weights.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _quantized(weights: np.ndarray) -> np.ndarray:
    # In slices, so that the embedding matrix is never whole in float32.
    slices = (weights[start : start + 4096].astype(np.float32) for start in range(0, len(weights), 4096))
    return np.concatenate([gguf.quantize(rows, _Q8) for rows in slices])


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_name(config["model_type"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config.get("rope_parameters", config).get("rope_theta", 10000.0))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    settings = _read_json(folder / "tokenizer_config.json")
    template_file = folder / "chat_template.jinja"
    template = template_file.read_text(encoding="utf-8") if template_file.exists() else settings.get("chat_template")
    if "ByteLevel" not in json.dumps(tokenizer.get("pre_tokenizer")) or not isinstance(template, str):
        raise UsageError(f"Model {folder} needs a byte-level BPE tokenizer and a chat template to be converted.")

    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    for token, index in ids.items():
        tokens[index] = token

    def special(kind: str, default: int = 0) -> int:
        token = settings.get(f"{kind}_token")
        return int(ids.get(token["content"] if isinstance(token, dict) else token, default))

    if config["model_type"] != "llama":
        splitter = "qwen2"
    else:
        splitter = "smollm" if "Digits" in json.dumps(tokenizer["pre_tokenizer"]) else "llama-bpe"
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    # OpenVINO refuses a file that lacks any of these four.
    end = special("eos")
    writer.add_eos_token_id(end)
    writer.add_bos_token_id(special("bos", end))
    writer.add_unk_token_id(special("unk", end))
    writer.add_pad_token_id(special("pad", end))
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def _tensors(folder: Path, config: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    names = gguf.get_tensor_name_map(ARCHITECTURES[config["model_type"]], config["num_hidden_layers"])
    heads = config["num_attention_heads"]
    rotated = {"q_proj": heads, "k_proj": config.get("num_key_value_heads", heads)}
    for shard in sorted(folder.glob("*.safetensors")):
        with safe_open(shard, framework="numpy") as file:
            keys = file.keys()
        for key in keys:
            name = names.get_name(key, try_suffixes=(".weight", ".bias"))
            if name is None:
                continue
            # Opened anew for each tensor, so that mapped pages do not pile up in memory.
            with safe_open(shard, framework="numpy") as file:
                weights = file.get_tensor(key)
            count = rotated.get(key.split(".")[-2])
            if count and config["model_type"] == "llama":
                # GGUF interleaves the two rotary halves of each head.
                halves = weights.reshape(count, 2, -1, *weights.shape[1:])
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            yield name, weights

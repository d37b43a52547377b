"""Write a SmolLM2 checkpoint as a Q8_0 GGUF file."""

import json

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors needs)
import numpy as np
from safetensors.numpy import load_file

Q8 = gguf.GGMLQuantizationType.Q8_0


def write_gguf(folder, target):
    config = read_json(folder / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in load_file(folder / "model.safetensors").items():
        name, weights = names.get_name(key, try_suffixes=(".weight",)), tensor.astype(np.float32)
        if heads := rotated.get(key.split(".")[-2]):  # GGUF interleaves the two rotary halves of each head.
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weights, Q8), raw_dtype=Q8)
        else:
            writer.add_tensor(name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def add_shape(writer, config):
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer.add_name("llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(writer, folder, config):
    tokenizer = read_json(folder / "tokenizer.json")
    added, ids = {token["content"] for token in tokenizer["added_tokens"]}, tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    # OpenVINO refuses a file that lacks any of these four.
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_unk_token_id(0)
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(folder / "tokenizer_config.json")["chat_template"])

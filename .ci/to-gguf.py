"""Converts SmolLM2's bfloat16 weights to an 8-bit GGUF: to-gguf.py FOLDER OUTPUT.

llama.cpp's own converter needs PyTorch and is not in its conda-forge package.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_bytes())
tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
layers, heads, kv_heads = (config[f"num_{n}"] for n in ("hidden_layers", "attention_heads", "key_value_heads"))

out = gguf.GGUFWriter(sys.argv[2], "llama")
out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
out.add_block_count(layers)
out.add_head_count(heads)
out.add_head_count_kv(kv_heads)
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_freq_base(config["rope_theta"])
out.add_rope_dimension_count(config["hidden_size"] // heads)

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)

weights = (folder / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(weights[:8], "little")
tensors = json.loads(weights[8:start])
tensors.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
for name, tensor in tensors.items():
    assert tensor["dtype"] == "BF16", name
    first, last = tensor["data_offsets"]
    halves = np.frombuffer(weights[start + first : start + last], "<u2")
    values = (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring rows of a head; these weights pair its two halves.
        count = heads if "q_proj" in name else kv_heads
        values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
    out.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(values, kind), raw_dtype=kind)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()

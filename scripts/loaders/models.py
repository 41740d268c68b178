"""The models of the cases, downloaded or resaved once."""

import json
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download

T5 = "google/flan-t5-base"
LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHARDS = 4


def download(folder: Path, model: str, name: str = "model.safetensors") -> Path:
    return Path(hf_hub_download(model, name, cache_dir=folder / "hub"))


def t5(folder: Path) -> Path:
    download(folder, T5, "config.json")
    return download(folder, T5).parent


def llama_shards(folder: Path) -> Path:
    """In float32: twice the bytes, so that start-up is less of a load."""
    model = folder / "llama-shards"
    index = model / "model.safetensors.index.json"
    if index.exists():
        return model
    from safetensors.torch import load_file, save_file

    model.mkdir(exist_ok=True)
    tensors = {name: each.float() for name, each in load_file(download(folder, LLAMA)).items()}
    total = sum(each.nbytes for each in tensors.values())
    places, before = {}, 0
    for name in sorted(tensors):
        places[name] = f"model-{before * SHARDS // total + 1:05}-of-{SHARDS:05}.safetensors"
        before += tensors[name].nbytes
    for shard in set(places.values()):
        part = {name: each for name, each in tensors.items() if places[name] == shard}
        save_file(part, model / shard, {"format": "pt"})
    config = json.loads(download(folder, LLAMA, "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"torch_dtype": "float32"}))
    index.write_text(json.dumps({"metadata": {"total_size": total}, "weight_map": places}))
    return model


def llama_gguf(folder: Path) -> Path:
    """For loading only. It has no vocabulary, whose parsing is not storage's time."""
    model = folder / "llama.gguf"
    if model.exists():
        return model
    from safetensors.torch import load_file

    config = json.loads(download(folder, LLAMA, "config.json").read_text())
    partial = model.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(load_file(download(folder, LLAMA)).items()):
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.rename(model)

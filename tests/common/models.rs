//! Small models, whole.

use serde_json::{Map, Value as Json, json};

/// Its KV cache has 4 KiB a token, and its tensors 11 MiB.
pub fn config() -> Json {
    json!({
        "model_type": "llama", "vocab_size": 2000, "hidden_size": 512, "num_hidden_layers": 4,
        "intermediate_size": 256, "num_attention_heads": 8, "num_key_value_heads": 4,
        "torch_dtype": "bfloat16",
    })
}

fn noise(len: u64) -> Vec<u8> {
    let mut bytes = vec![0; len as usize];
    fastrand::Rng::with_seed(len).fill(&mut bytes);
    bytes
}

/// With a matrix of 16-bit numbers for each name, rows and columns.
pub fn safetensors(matrices: &[(&str, u64, u64)]) -> Vec<u8> {
    let (mut header, mut end) = (Map::new(), 0);
    for (name, rows, columns) in matrices {
        let offsets = [end, end + 2 * rows * columns];
        let entry = json!({"dtype": "BF16", "shape": [rows, columns], "data_offsets": offsets});
        (_, end) = (header.insert((*name).into(), entry), offsets[1]);
    }
    let header = Json::from(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &noise(end)].concat()
}

/// With a vocabulary, and a Q8_0 tensor of so many blocks for each name.
pub fn gguf(tensors: &[(&str, u64)]) -> Vec<u8> {
    let [short, long] = [4, 8].map(|len| move |number: u64| number.to_le_bytes()[..len].to_vec());
    let text = |text: &str| [long(text.len() as u64), text.into()].concat();
    let mut parts = vec![b"GGUF".into(), short(3), long(tensors.len() as u64), long(1)];
    parts.extend([text("tokens"), short(9), short(8), long(2), text("a"), text("bc")]);
    let mut end = 0u64;
    for (name, blocks) in tensors {
        let start = end.next_multiple_of(32);
        parts.extend([text(name), short(1), long(32 * blocks), short(8), long(start)]);
        end = start + 34 * blocks;
    }
    let mut header = parts.concat();
    header.resize(header.len().next_multiple_of(32), 0);
    [header, noise(end)].concat()
}

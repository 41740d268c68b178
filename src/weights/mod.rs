//! A model's tensors and its KV cache: read from its files or its `config.json`, or guessed.

pub mod architecture;
pub mod checkpoint;
mod files;
pub mod gguf;
mod guess;
mod hub_cache;
mod keys;
pub mod kv_cache;
mod kv_families;
mod locate;
pub mod safetensors;
pub mod shard;

use std::path::PathBuf;

pub use self::guess::{Parameters, count};
pub use self::locate::config;
use crate::model::warning::Warning;

const MOST_PARAMETERS: u64 = 100_000_000_000_000;
/// The largest published models have a fifth of this.
const MOST_TENSORS: usize = 500_000;

#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// In the order of the layers.
    pub tensors: Vec<Tensor>,
    /// The embedding, if it serves as the head too.
    pub tied: Option<usize>,
    pub is_guessed: bool,
    /// The largest tensor under Transformers 5, which joins the experts that are apart here.
    pub largest_if_joined: Option<u64>,
    /// The files that it was read from.
    pub sources: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tensor {
    pub elements: u64,
    pub is_frozen: bool,
    /// The number of its layer, unless it lies outside them as the embedding does.
    pub layer: Option<u32>,
    /// Whether it is fetched together with its layer's other such tensors, as experts may be.
    pub is_in_block: bool,
    /// The inputs and outputs of a linear layer, which LoRA can adapt.
    sides: Option<[u64; 2]>,
    /// Whether tensor parallelism divides those inputs among the ranks, and not the outputs.
    splits_inputs: bool,
}

/// Why a model cannot be read.
#[derive(Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub cause: String,
}

impl Tensor {
    pub fn of(elements: u64) -> Self {
        Self {
            elements,
            is_frozen: false,
            layer: None,
            is_in_block: false,
            sides: None,
            splits_inputs: false,
        }
    }

    fn linear(inputs: u64, outputs: u64) -> Self {
        Self { sides: Some([inputs, outputs]), ..Self::of(inputs.saturating_mul(outputs)) }
    }
}

impl Weights {
    pub fn parameters(&self) -> u64 {
        self.tensors.iter().fold(0, |sum, tensor| sum.saturating_add(tensor.elements))
    }

    pub fn trained_parameters(&self) -> u64 {
        self.tensors.iter().filter(|it| !it.is_frozen).map(|it| it.elements).sum()
    }

    pub fn largest(&self) -> u64 {
        self.tensors.iter().map(|tensor| tensor.elements).max().unwrap_or(0)
    }

    /// Freezes all of it, and gives each linear layer but the head an adapter of this rank.
    pub fn with_lora(self, rank: u32) -> Result<Self, String> {
        if self.tensors.iter().any(|tensor| tensor.is_frozen) {
            return Err("it has an adapter already".into());
        }
        let adapted = self.with_adapters(|_, tensor| {
            let sides = tensor.sides.into_iter().flatten();
            sides.map(|side| side.saturating_mul(rank.into())).collect()
        });
        match adapted.checked()? {
            adapted if adapted.trained_parameters() > 0 => Ok(adapted),
            _ => Err("it has no linear layer".into()),
        }
    }

    /// Freezes each tensor, and puts trained ones of the sizes that `adapters` gives after it.
    fn with_adapters(self, adapters: impl Fn(usize, &Tensor) -> Vec<u64>) -> Self {
        let (mut tensors, mut tied) = (Vec::new(), None);
        for (place, tensor) in self.tensors.iter().enumerate() {
            tied = tied.or((self.tied == Some(place)).then_some(tensors.len()));
            tensors.push(Tensor { is_frozen: true, ..*tensor });
            let beside = |elements| Tensor { elements, ..*tensor };
            tensors.extend(adapters(place, tensor).into_iter().map(beside));
        }
        Self { tensors, tied, ..self }
    }

    fn checked(self) -> Result<Self, String> {
        match self.parameters() {
            _ if self.tensors.len() > MOST_TENSORS => {
                Err(format!("it has more than {MOST_TENSORS} tensors"))
            }
            0 => Err("it holds no floating-point tensor".into()),
            1..=MOST_PARAMETERS => Ok(self),
            _ => Err("it has more than 100T parameters".into()),
        }
    }
}

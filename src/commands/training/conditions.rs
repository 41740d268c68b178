//! What the answer about a job takes for granted.

use itertools::Itertools;

use super::{Args, Training};
use crate::deepspeed::config::{BATCH, DEFAULT_PARAMETER_BUFFERS};
use crate::deepspeed::swapper::{Activity, Swapper};
use crate::model::warning::Warning;

const NO_OFFLOAD: &str = "no-offload";
const AUTO_CONFIG: &str = "auto-config";
const GUESSED_SHAPE: &str = "guessed-shape";
const FUSED_EXPERTS: &str = "fused-experts";
const FEW_BUFFERS: &str = "few-buffers";

/// Whether the verdict holds only as far as this warning allows.
pub fn is_condition(warning: &Warning) -> bool {
    [NO_OFFLOAD, AUTO_CONFIG, GUESSED_SHAPE, FUSED_EXPERTS, FEW_BUFFERS, "not-modelled"]
        .contains(&&*warning.code)
}

pub fn warnings(
    job: &Training,
    args: &Args,
    has_config: bool,
    is_hypothetical: bool,
) -> Vec<Warning> {
    let (swapper, mut warnings) = (job.swapper(), Vec::new());
    if has_config && is_hypothetical {
        let message = "the config offloads nothing to NVMe, so these results are for the same \
                       job with its optimizer on NVMe";
        warnings.push(Warning::new(NO_OFFLOAD, message));
    }
    if has_config {
        warnings.extend(open_settings(job).into_iter().map(|it| Warning::new(AUTO_CONFIG, it)));
    }
    if let few @ ..1000 = job.weights.parameters() {
        let message = format!("the model has only {few} parameters; billions are written {few}B");
        warnings.push(Warning::new("tiny-model", message));
    }
    if job.weights.is_guessed && swapper.swaps_weights() {
        let message = "--params only guesses the tensors, and a real embedding can be four times \
                       as large, so the verdict on offload_param's buffer_size and buffer_count \
                       is a guess; --model config.json makes it exact";
        warnings.push(Warning::new(GUESSED_SHAPE, message));
    }
    if let Some(largest) = job.weights.largest_if_joined.filter(|_| swapper.swaps_weights()) {
        let message = format!(
            "each expert is taken for tensors of its own, as in the model's files; Transformers 5 \
             joins a layer's experts, and then needs a buffer_size of {}",
            largest.div_ceil(swapper.world_size)
        );
        warnings.push(Warning::new(FUSED_EXPERTS, message));
    }
    warnings.extend(few_buffers(&swapper).map(|message| Warning::new(FEW_BUFFERS, message)));
    if !swapper.swaps_optimizer() && (args.compute_time.is_some() || args.pipeline.is_some()) {
        let message = "--compute-time and --pipeline change nothing, as no optimizer is swapped";
        warnings.push(Warning::new("no-optimizer", message));
    }
    warnings
}

/// Where the weights' buffers are enough only for some programs.
fn few_buffers(swapper: &Swapper) -> Option<String> {
    let count = swapper.config.parameter_buffers;
    if !swapper.swaps_weights() || swapper.parameter_buffers_needed() > count {
        return None;
    }
    let mut recomputing = swapper.clone();
    recomputing.config.recomputes = true;
    match recomputing.parameter_buffers_needed() {
        needed if needed > count => Some(format!(
            "with gradient checkpointing, DeepSpeed would abort unless offload_param.buffer_count \
             is {needed} or more; if your job uses it, add --gradient-checkpointing"
        )),
        _ => (count < DEFAULT_PARAMETER_BUFFERS).then(|| {
            "offload_param.buffer_count is below DeepSpeed's default, and DeepSpeed aborts if \
             your program holds more weights at once than is known here"
                .into()
        }),
    }
}

/// Those that the config leaves to the program that trains.
fn open_settings(job: &Training) -> Vec<String> {
    let (file, swapper) = (&job.file, job.swapper());
    let (batches, mut open) =
        (BATCH.into_iter().filter(|key| file.is_auto(key)).join(", "), vec![]);
    if !batches.is_empty() && !file.is_accelerates {
        open.push(format!(
            "DeepSpeed alone refuses \"auto\" for {batches}, so the job runs only under Hugging \
             Face's Trainer or Accelerate, which fill that in"
        ));
    }
    let repeats_reads = swapper.swaps_weights() && swapper.activity == Activity::Training;
    let is_known = file.config.micro_batches(swapper.world_size).is_some();
    if file.is_auto(BATCH[2]) && repeats_reads && !is_known {
        let key = BATCH[2];
        open.push(format!(
            "{key} is \"auto\" and taken as 1; --micro-batches gives the real number"
        ));
    }
    if file.config.has_auto_precision {
        open.push(
            "the precision is \"auto\" and taken as 16 bits; with neither bf16 nor fp16, the \
             weights take twice the bytes"
                .into(),
        );
    }
    open
}

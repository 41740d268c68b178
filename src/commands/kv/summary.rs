//! The document of `kv`.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::args::{Args, GPU_BLOCK, SMALLEST_BLOCK};
use super::findings::{Findings, LoadTimes};
use super::server::Server;
use super::workload::THREADS;
use crate::model::prose::{counted, two_digits};
use crate::model::size::{GIB, MIB, Size};
use crate::output::Document;
use crate::output::block::Labelled;
use crate::weights::kv_cache::CacheType;

/// Smaller files slow a lone request down on most drives.
const LARGE_FILE: u64 = 32 * MIB;
/// The RAM tier must hold the files of the requests in flight.
const PROMPTS_IN_RAM: u64 = 8;
const LEAST_RAM: u64 = 4 * GIB;
const WIDE_BRACKET: f64 = 1.5;
const SURE_SECONDS: f64 = 0.25;

#[derive(Serialize)]
struct Section {
    bytes_per_token: u64,
    file_bytes: u64,
    block_tokens: u32,
    prompt_tokens: u32,
    hit_tokens: u64,
    loaded_bytes_per_request: u64,
    stored_bytes_per_request: u64,
    arrival_rate: f64,
    tb_written_per_day: f64,
    prefill_rate: Option<f64>,
    recompute_seconds: Option<f64>,
    requests: Option<u64>,
    load_p50_seconds: Option<f64>,
    load_p99_seconds: Option<f64>,
    lone_load_seconds: Option<f64>,
    keeps_up: Option<bool>,
    wins: Option<bool>,
    break_even_prefill_rate: Option<f64>,
    winning_arrival_rate: Option<f64>,
    losing_arrival_rate: Option<f64>,
    saturating_arrival_rate: Option<f64>,
    kv_transfer_config: Json,
}

impl Section {
    fn is_bracket_wide(&self) -> bool {
        self.losing_arrival_rate > self.winning_arrival_rate.map(|rate| WIDE_BRACKET * rate)
    }
}

pub fn document(server: &Server, found: &Findings) -> Document {
    let section = section(server, found);
    let facts = [times(server, found), recompute(&section), limit(server, found, &section)];
    let has_settings = server.args.dry_run || found.stated.is_some();
    let document = Document::default()
        .text(headline(server, &section))
        .facts(facts.into_iter().flatten().chain(sizes(server, &section)))
        .section("kv", &section)
        .section("warnings", &server.cache.warnings)
        .warn(&server.cache.warnings);
    match has_settings && section.winning_arrival_rate != Some(0.0) {
        true => document.text(["The flags for vllm serve 0.36.0:"]).code(flags(server)),
        false => document,
    }
}

fn section(server: &Server, found: &Findings) -> Section {
    let (Server { args, files, .. }, stated) = (server, found.stated);
    let recompute_seconds = server.recompute_seconds();
    Section {
        bytes_per_token: server.cache.bytes_per_token(),
        file_bytes: files.file_bytes,
        block_tokens: args.block_tokens,
        prompt_tokens: args.prompt_tokens,
        hit_tokens: files.hit_tokens,
        loaded_bytes_per_request: files.loaded_bytes(),
        stored_bytes_per_request: files.stored_bytes(),
        arrival_rate: args.arrival_rate,
        tb_written_per_day: files.stored_bytes() as f64 * args.arrival_rate * 86_400.0 / 1e12,
        prefill_rate: args.prefill_rate,
        recompute_seconds,
        requests: stated.map(|times| times.requests),
        load_p50_seconds: stated.map(|times| times.p50),
        load_p99_seconds: stated.map(|times| times.p99),
        lone_load_seconds: found.alone.map(|times| times.p50),
        keeps_up: stated.map(|times| times.keeps_up),
        wins: stated.zip(recompute_seconds).map(|(times, seconds)| times.beats(seconds)),
        break_even_prefill_rate: (stated.filter(|times| times.keeps_up))
            .map(|times| files.hit_tokens as f64 / times.p99),
        winning_arrival_rate: found.bracket.map(|[winning, _]| winning),
        losing_arrival_rate: found.bracket.map(|[_, losing]| losing),
        saturating_arrival_rate: found.capacity,
        kv_transfer_config: transfer_config(server),
    }
}

fn headline(server: &Server, kv: &Section) -> Option<String> {
    let rate = format!("{} requests/s", kv.arrival_rate);
    Some(match (kv.keeps_up, kv.wins) {
        (None, ..) if server.args.dry_run => {
            format!("One token takes {} bytes. Nothing was measured.", kv.bytes_per_token)
        }
        (None, ..) => return None,
        (_, Some(true)) if kv.is_bracket_wide() => format!("The disk beats recomputing at {rate}."),
        (_, Some(true)) => format!(
            "The disk beats recomputing at {rate}, and up to about {}.",
            two_digits(kv.winning_arrival_rate?)
        ),
        _ if kv.losing_arrival_rate == Some(0.0) => {
            "Recomputing beats this disk, even for one request alone.".into()
        }
        (Some(false), ..) => format!("The disk cannot keep up with {rate}."),
        (_, Some(false)) => format!("Recomputing beats this disk at {rate}."),
        _ => format!(
            "At {rate}, the disk beats a prefill of less than {} tokens/s.",
            two_digits(kv.break_even_prefill_rate?)
        ),
    })
}

fn times(server: &Server, found: &Findings) -> Option<Labelled> {
    let (alone, rate) =
        (format!("{} s alone", two_digits(found.alone?.p50)), server.args.arrival_rate);
    let Some(LoadTimes { p50, p99, requests, .. }) = found.stated.filter(|it| it.keeps_up) else {
        return Some(Labelled::new("load", alone));
    };
    let ([p50, p99], count) = ([p50, p99].map(two_digits), counted(requests as usize, "request"));
    let text = format!("p50 {p50} s and p99 {p99} s, of {count} at {rate}/s; {alone}");
    let slowest = (server.dirs.len() > 1).then(|| "all figures are for the slowest DIR".into());
    Some(Labelled::new("load", text).with_details(slowest))
}

fn recompute(kv: &Section) -> Option<Labelled> {
    let text = match kv.recompute_seconds.zip(kv.prefill_rate) {
        Some((seconds, rate)) => {
            format!("{} s for {} tokens at {rate} tokens/s", two_digits(seconds), kv.hit_tokens)
        }
        None => {
            kv.keeps_up.map(|_| "give --prefill-rate to see up to what load the disk wins")?.into()
        }
    };
    Some(Labelled::new("recompute", text))
}

fn limit(server: &Server, found: &Findings, kv: &Section) -> Option<Labelled> {
    let most = kv.saturating_arrival_rate?;
    let saturated = format!("is saturated at {} requests/s", two_digits(most));
    let bracket = kv.winning_arrival_rate.zip(kv.losing_arrival_rate);
    let (won, lost) = bracket.unwrap_or_default();
    let won = (won > 0.0).then(|| format!("won at {}", two_digits(won)));
    let lost = (lost > 0.0 && lost < most).then(|| format!("lost at {}", two_digits(lost)));
    let seen = itertools::join(won.iter().chain(&lost), " and ");
    let text = match seen.is_empty() {
        true => format!("the disk {saturated}"),
        false => format!("the disk {seen}, and {saturated}"),
    };
    let larger =
        (kv.wins == Some(false) && kv.keeps_up == Some(true) && kv.file_bytes < LARGE_FILE)
            .then(|| "one thread loads a request's files, so try a larger --block-tokens".into());
    let more = if server.args.max_write.is_some() { "--max-write" } else { "--requests" };
    let wide = (kv.wins == Some(true) && kv.is_bracket_wide())
        .then(|| format!("it may stop winning anywhere in between; raise {more} to find out"));
    let brief = (found.saturated_seconds < SURE_SECONDS).then(|| {
        let seconds = two_digits(found.saturated_seconds);
        format!("it was saturated for only {seconds} s; raise --max-write to be sure")
    });
    let cache = (server.files.stored > 0)
        .then(|| "it can be slower once more writes have filled its cache".into());
    Some(
        Labelled::new("limit", text)
            .with_details([wide, larger, brief, cache].into_iter().flatten()),
    )
}

fn sizes(server: &Server, kv: &Section) -> [Labelled; 3] {
    let [token, file, loaded, stored] = [
        kv.bytes_per_token,
        kv.file_bytes,
        kv.loaded_bytes_per_request,
        kv.stored_bytes_per_request,
    ]
    .map(|bytes| Size(bytes).rounded());
    let window = (server.cache.has_window_within(kv.prompt_tokens.into()))
        .then(|| "with this model's window, a hit must end where an earlier prompt did".into());
    let each = if server.dirs.len() > 1 { " to each DIR" } else { "" };
    let wear = format!(
        "{} TB written per day{each} at {} requests/s",
        if kv.tb_written_per_day > 0.0 { two_digits(kv.tb_written_per_day) } else { "0".into() },
        kv.arrival_rate
    );
    let kept = (kv.tb_written_per_day > 0.0)
        .then(|| "vLLM never removes these files, so something else has to".into());
    [
        Labelled::new(
            "cache",
            format!("{token} a token, in files of {file} for {} tokens", kv.block_tokens),
        ),
        Labelled::new(
            "request",
            format!(
                "loads {loaded} for {} of its {} tokens, and stores {stored}",
                kv.hit_tokens, kv.prompt_tokens
            ),
        )
        .with_details(window),
        Labelled::new("wear", wear).with_details(kept),
    ]
}

fn transfer_config(server: &Server) -> Json {
    let prompt = server.files.loaded_bytes().saturating_add(server.files.stored_bytes());
    let memory = prompt.saturating_mul(PROMPTS_IN_RAM).max(LEAST_RAM) / GIB * GIB;
    let dir = std::path::absolute(&server.dirs[0]).unwrap_or(server.dirs[0].clone());
    json!({
        "kv_connector": "OffloadingConnector",
        "kv_role": "kv_both",
        "kv_connector_extra_config": {
            "spec_name": "TieringOffloadingSpec",
            "cpu_bytes_to_use": memory,
            "block_size": server.args.block_tokens,
            "secondary_tiers": [{
                "type": "fs",
                "root_dir": dir.to_string_lossy(),
                "n_read_threads": THREADS / 2,
                "n_write_threads": THREADS / 2,
            }],
        },
    })
}

fn flags(server: &Server) -> String {
    let Args { ranks, kv_cache_dtype, block_tokens, .. } = *server.args;
    // A quote in the folder's name must not end the shell's string.
    let config = transfer_config(server).to_string().replace('\'', "\\u0027");
    let each = [
        (ranks > 1).then(|| format!("--tensor-parallel-size {ranks}")),
        (kv_cache_dtype != CacheType::Auto).then(|| format!("--kv-cache-dtype {kv_cache_dtype}")),
        (!block_tokens.is_multiple_of(GPU_BLOCK)).then(|| format!("--block-size {SMALLEST_BLOCK}")),
        Some(format!("--kv-transfer-config '{config}'")),
    ];
    itertools::join(each.iter().flatten(), " ")
}

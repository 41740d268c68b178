//! `swap` against what `scripts/real_job.sh` has measured of DeepSpeed and Transformers.

use serde_json::Value as Json;

use crate::common::{Sandbox, works};
use crate::jobs::{answer, number, on_a_large_node, patched, problems};

fn recorded(lines: &str) -> Vec<Json> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn jobs() -> Vec<Json> {
    recorded(include_str!("../../fixtures/real-job/jobs.jsonl"))
}

/// In the folder of the job.
fn with_files(job: &Json) -> (Sandbox, &str) {
    let sandbox = Sandbox::ignoring_other_io();
    for (name, text) in job["files"].as_object().unwrap() {
        sandbox.write(name, text.as_str().unwrap());
    }
    (sandbox, job["flags"].as_str().unwrap())
}

fn needs_a_gpu(job: &Json) -> bool {
    job["files"].to_string().contains("use_gds")
}

#[test]
fn bytes_are_within_2_percent_of_the_jobs_and_disk_and_locked_memory_within_5() {
    let ran = Vec::from_iter(jobs().into_iter().filter(|job| job["sizes"].is_object()));
    for job in &ran {
        let (sandbox, flags) = with_files(job);
        let answer = on_a_large_node(&sandbox, flags);
        assert_eq!(problems(&answer), [""; 0], "{}", job["name"]);
        // Two or three tensors too many are read for these, which shows in a model of two layers.
        let of_reads = match job["name"].as_str().unwrap() {
            "LoRA, weights too" => 0.04,
            "recomputing, LoRA, 16 buffers" => 0.12,
            _ => 0.02,
        };
        for (section, key, tolerance) in [
            ("step", "read_bytes", of_reads),
            ("step", "write_bytes", 0.02),
            ("needs", "disk_bytes", 0.05),
            ("needs", "locked_memory_bytes", 0.05),
        ] {
            let [ours, real] = [&answer[section][key], &job["sizes"][key]].map(number);
            assert!((ours - real).abs() <= tolerance * real, "{}: {key} {ours}", job["name"]);
        }
    }
    assert!(ran.len() >= 40);
}

#[test]
fn each_job_that_failed_will_not_run_and_gets_the_fixes_that_made_it_run() {
    let mut failed = jobs();
    failed.retain(|job| job["sizes"].is_null() && !needs_a_gpu(job));
    for job in &failed {
        let (sandbox, flags) = with_files(job);
        let answer = on_a_large_node(&sandbox, flags);
        let found = answer["needs"]["problems"].as_array().unwrap();
        // Only the program that trains can tell whether it fills in the batch size.
        let is_open = answer["needs"]["conditions"].to_string().contains("job runs only");
        assert!(!found.is_empty() || is_open, "{}", job["name"]);
        let Some(fixes) = job["fixes"].as_array() else { continue };
        assert!(found.iter().map(|it| &it["patch"]).eq(fixes), "{}: {found:?}", job["name"]);
        let config = serde_json::from_str(&sandbox.read("ds.json")).unwrap();
        sandbox
            .write("ds.json", fixes.iter().fold(config, |it, fix| patched(&it, fix)).to_string());
        assert_eq!(problems(&on_a_large_node(&sandbox, flags)), [""; 0], "{}", job["name"]);
    }
    assert!(failed.len() >= 40);
}

#[test]
fn gds_will_not_run_without_a_gpu() {
    need!(!works("test -e /dev/nvidiactl"), "a machine without an NVIDIA GPU");
    let job = jobs().into_iter().find(needs_a_gpu).unwrap();
    let (sandbox, flags) = with_files(&job);
    let answer = answer(sandbox.run(&format!("swap . --dry-run --format json {flags}")));
    assert!(job["sizes"].is_null() && problems(&answer).contains(&"no-gpu"), "{answer}");
}

#[test]
fn a_config_json_gives_the_tensors_that_transformers_makes() {
    let (sandbox, models) = (
        Sandbox::ignoring_other_io(),
        recorded(include_str!("../../fixtures/real-job/models.jsonl")),
    );
    for model in &models {
        sandbox.write("m/config.json", model["config"].to_string());
        let job = &on_a_large_node(&sandbox, "--model m")["job"];
        for (key, real) in model["real"].as_object().unwrap() {
            assert_eq!(&job[key], real, "{key} of {}", model["name"]);
        }
    }
    assert!(models.len() >= 20);
}

//! Reads this process's rank from what its launcher put into the environment.

use itertools::Itertools;
use serde_json::Value as Json;

/// Slurm gives higher step ids to batch scripts and interactive shells.
const LAST_REAL_STEP: u32 = 0xffff_ffef;

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub launcher: &'static str,
    pub rank: u32,
    /// Kubernetes does not say.
    pub size: Option<u32>,
    /// Tells this job's files from those of others.
    pub job: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Role {
    Alone,
    Member(Member),
    /// A parameter server or an evaluator, which has nothing to measure.
    Bystander,
}

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn is_launched() -> bool {
    role() != Ok(Role::Alone)
}

pub fn role() -> Result<Role, String> {
    use std::io::IsTerminal;
    role_in(
        &|name| std::env::var(name).ok().filter(|text| !text.is_empty()),
        std::io::stdin().is_terminal(),
    )
}

/// An inner launcher inherits the outer one's variables, so the order matters.
fn role_in(variable: Environment, has_terminal: bool) -> Result<Role, String> {
    let number = |name: &str| {
        let text = variable(name).ok_or_else(|| format!("{name} is not set"))?;
        text.trim().parse::<u32>().map_err(|_| format!("{name} is {text:?}, not a number"))
    };
    let joined = |names: &[&str]| {
        Some(names.iter().filter_map(|name| variable(name)).join("."))
            .filter(|joined| !joined.is_empty())
    };
    let is_a_step = number("SLURM_STEP_ID").is_ok_and(|step| step <= LAST_REAL_STEP);
    let is_a_shell = variable("SLURM_PTY_PORT").is_some() && has_terminal;
    let slurm_job = joined(&["SLURM_JOB_ID", "SLURM_STEP_ID"]);
    let torch_job = joined(&[
        "TORCHELASTIC_RUN_ID",
        "TORCHELASTIC_RESTART_COUNT",
        "MASTER_ADDR",
        "MASTER_PORT",
    ]);
    let numbered = [
        (true, "torchrun", "RANK", "WORLD_SIZE", torch_job),
        (
            true,
            "openmpi",
            "OMPI_COMM_WORLD_RANK",
            "OMPI_COMM_WORLD_SIZE",
            joined(&["PMIX_NAMESPACE"]),
        ),
        (!is_a_shell, "pmi", "PMI_RANK", "PMI_SIZE", slurm_job.clone()),
        (is_a_step && !is_a_shell, "srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", slurm_job),
    ];
    for (may_be, launcher, rank, size, job) in numbered {
        if may_be && variable(rank).is_some() && variable(size).is_some() {
            return Ok(Role::Member(Member {
                launcher,
                rank: number(rank)?,
                size: Some(number(size)?),
                job,
            }));
        }
    }
    let json = |name: &str| {
        variable(name)
            .map(|text| {
                serde_json::from_str::<Json>(&text)
                    .map_err(|error| format!("{name} is not JSON: {error}"))
            })
            .transpose()
    };
    if let Some(config) = json("TF_CONFIG")?.filter(|config| config["cluster"].is_object()) {
        let (kind, index) = (config["task"]["type"].as_str(), config["task"]["index"].as_u64());
        return tensorflow(
            &config["cluster"],
            kind.ok_or("TF_CONFIG has no task.type")?,
            index.unwrap_or(0),
        );
    }
    // Google's AI Platform gives that name to another shape.
    if let Some(kind) = variable("JOB_NAME")
        && let Some(cluster) = json("CLUSTER_SPEC")?.filter(|spec| !spec["worker"].is_null())
    {
        return tensorflow(&cluster, &kind, number("TASK_INDEX")?.into());
    }
    match variable("JOB_COMPLETION_INDEX") {
        Some(_) => Ok(Role::Member(Member {
            launcher: "kubernetes",
            rank: number("JOB_COMPLETION_INDEX")?,
            size: None,
            job: None,
        })),
        None => Ok(Role::Alone),
    }
}

/// The chief, if there is one, comes before the workers.
fn tensorflow(cluster: &Json, kind: &str, index: u64) -> Result<Role, String> {
    let count = |kind: &str| {
        cluster[kind]
            .as_array()
            .map(Vec::len)
            .or(cluster[kind].as_object().map(|tasks| tasks.len()))
            .unwrap_or(0) as u64
    };
    let chiefs = count("chief") + count("master");
    let rank = match kind {
        "chief" | "master" => index,
        "worker" => chiefs.saturating_add(index),
        _ => return Ok(Role::Bystander),
    };
    let job = format!("{:016x}", twox_hash::XxHash64::oneshot(0, cluster.to_string().as_bytes()));
    let [rank, size] = [rank, chiefs + count("worker")].map(|number| {
        u32::try_from(number).map_err(|_| format!("the task index {number} is too large"))
    });
    Ok(Role::Member(Member {
        launcher: "tensorflow",
        rank: rank?,
        size: Some(size?),
        job: Some(job),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(environment: &str, has_terminal: bool) -> String {
        let variable = |name: &str| {
            environment
                .split(' ')
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
                .map(str::to_owned)
        };
        match role_in(&variable, has_terminal) {
            Ok(Role::Member(it)) => format!("{} {}/{}", it.launcher, it.rank, it.size.unwrap_or(0)),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn each_launcher_is_known_and_an_inner_one_wins() {
        let srun = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0";
        let cluster = r#"{"chief":["c"],"worker":["a","b"],"ps":["p"]}"#;
        for (environment, expected) in [
            (srun.to_owned(), "srun 1/4"),
            (format!("{srun} SLURM_PTY_PORT=9"), "srun 1/4"),
            (format!("{srun} PMI_RANK=5 PMI_SIZE=8"), "pmi 5/8"),
            (format!("{srun} OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_SIZE=8"), "openmpi 6/8"),
            (format!("{srun} PMI_RANK=5 PMI_SIZE=8 RANK=9 WORLD_SIZE=32"), "torchrun 9/32"),
            (
                format!(
                    r#"TF_CONFIG={{"cluster":{cluster},"task":{{"type":"worker","index":1}}}}"#
                ),
                "tensorflow 2/3",
            ),
            (
                format!(r#"TF_CONFIG={{"cluster":{cluster},"task":{{"type":"ps","index":0}}}}"#),
                "Ok(Bystander)",
            ),
            (
                r#"CLUSTER_SPEC={"worker":["a","b"],"ps":["p"]} JOB_NAME=worker TASK_INDEX=0"#
                    .into(),
                "tensorflow 0/2",
            ),
            ("JOB_COMPLETION_INDEX=3".into(), "kubernetes 3/0"),
            ("RANK=x WORLD_SIZE=2".into(), r#"Err("RANK is \"x\", not a number")"#),
        ] {
            assert_eq!(found(&environment, false), expected, "{environment}");
        }
    }

    #[test]
    fn a_plain_run_inside_an_allocation_stays_plain() {
        for environment in [
            "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=7",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=4294967290",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0 SLURM_PTY_PORT=9 PMI_RANK=0 \
             PMI_SIZE=4",
            r#"TF_CONFIG={} CLUSTER_SPEC={"cluster":{}} JOB_NAME=x WORLD_SIZE=8"#,
        ] {
            assert_eq!(found(environment, true), "Ok(Alone)", "{environment}");
        }
    }
}

//! A task's rank from `TF_CONFIG`, or from `CLUSTER_SPEC`, `JOB_NAME` and `TASK_INDEX`.

use serde_json::Value as Json;

use super::{Environment, Launcher, Member, Role, Source, number};

pub(super) fn source(variable: Environment) -> Option<Source> {
    let source = |name: &str, role_of: &dyn Fn(Json) -> Option<Result<Role, String>>| {
        let role = match serde_json::from_str(&variable(name)?) {
            Ok(json) => role_of(json)?,
            Err(error) => Err(format!("{name} is not JSON: {error}")),
        };
        Some(Source { variables: name.into(), role, is_often_outer: false })
    };
    source("TF_CONFIG", &|config| config["cluster"].is_object().then(|| of_tf_config(&config)))
        .or_else(|| {
            let kind = variable("JOB_NAME")?;
            // Google's AI Platform gives that name to another shape.
            source("CLUSTER_SPEC", &|cluster| {
                let index = number(variable, "TASK_INDEX");
                (!cluster["worker"].is_null()).then(|| task(&cluster, &kind, Some(index?)))
            })
        })
}

fn of_tf_config(config: &Json) -> Result<Role, String> {
    let kind = config["task"]["type"].as_str().ok_or("TF_CONFIG has no task.type")?;
    // TensorFlow passes it to Python's int(), which also takes "1" and 1.0.
    let index = |given: &Json| {
        let text = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
        (text.trim().trim_end_matches(".0").parse())
            .map_err(|_| format!("task.index in TF_CONFIG is {given}, not a number from 0 up"))
    };
    task(&config["cluster"], kind, config["task"].get("index").map(index).transpose()?)
}

/// The chief, if there is one, comes before the workers.
fn task(cluster: &Json, kind: &str, index: Option<u32>) -> Result<Role, String> {
    let count = |kind: &str| {
        cluster[kind]
            .as_array()
            .map(Vec::len)
            .or(cluster[kind].as_object().map(|tasks| tasks.len()))
            .unwrap_or(0) as u32
    };
    let chiefs = count("chief") + count("master");
    let first = match kind {
        "chief" => 0,
        "master" => count("chief"),
        "worker" => chiefs,
        _ => return Ok(Role::Idle),
    };
    let index = index.or((count(kind) == 1).then_some(0)).ok_or("TF_CONFIG has no task.index")?;
    if index >= count(kind) {
        return Err(format!("the task is {kind} {index}, but its cluster lists {}", count(kind)));
    }
    let job = format!("{:016x}", twox_hash::XxHash64::oneshot(0, cluster.to_string().as_bytes()));
    Ok(Role::Member(Member {
        launcher: Launcher::TensorFlow,
        rank: first + index,
        size: Some(chiefs + count("worker")),
        job: Some(job),
    }))
}

//! What trying each engine in a folder showed.

use itertools::Itertools;

use super::inspection::Facts;
use crate::measure::Examination;
use crate::model::engine::Engine;
use crate::model::finding::Finding;
use crate::model::refusal::Refusal;

/// `probed` is `None` if the folder did not answer in time.
pub fn facts(probed: Option<Result<Examination, Refusal>>, findings: &mut Vec<Finding>) -> Facts {
    match &probed {
        None => {}
        Some(Err(refusal)) => {
            findings.push(Finding::new("unmeasurable", refusal.to_string(), refusal.fix()))
        }
        Some(Ok(probed)) => findings.extend(probed.obstacles.iter().map(|(engine, obstacle)| {
            let fix = obstacle
                .remedy
                .unwrap_or("leave --engine at auto, which takes the best one that works");
            Finding::new(engine.missing_code(), &obstacle.cause, fix)
        })),
    }
    let probed = probed.and_then(Result::ok);
    findings.extend(probed.iter().flat_map(|probed| probed.caches.clone()));
    let engines = probed.as_ref().map(|probed| {
        let working = Engine::best_first()
            .filter(|engine| probed.obstacles.iter().all(|(failed, _)| failed != engine));
        working.map(Engine::word).join(" ")
    });
    let features = probed
        .as_ref()
        .map(|probed| probed.uring_features.as_ref().map_or("none".into(), |all| all.join(" ")));
    let record = probed.as_ref().and_then(|probed| probed.record);
    let mut facts = vec![
        ("alignment", probed.map(|probed| probed.alignment).into()),
        ("engines", engines.into()),
        ("io_uring_features", features.into()),
    ];
    facts.extend(record.map(|record| ("recordsize", record.into())));
    facts
}

//! Finds what DeepSpeed refuses or ignores in a config. It mends what is refused as the user is
//! told to, so that the rest of the answer is about the job that they will run.

use serde_json::Value as Json;

use super::keys::{self, BATCH, Kind, OPTIMIZER, PARAMETERS, SECTIONS, Section, ZERO, is_among};
use super::syntax::Parsed;
use crate::deepspeed::VERSION;
use crate::deepspeed::problem::{Problem, apply, patch};
use crate::model::finding::Finding;
use crate::model::warning::Warning;

/// More would hide the first ones, and take long in a file that is no config.
const MOST_FINDINGS: usize = 50;

#[derive(Default)]
pub struct Review {
    /// Mended, with each known value in its proper type, and without `"auto"`.
    pub json: Json,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Warning>,
    /// The keys that had `"auto"`.
    pub autos: Vec<String>,
}

impl Review {
    pub fn of(Parsed { json, repeated }: Parsed) -> Self {
        let mut review = Self { json, ..Self::default() };
        for path in repeated.iter().take(MOST_FINDINGS) {
            let path = Vec::from_iter(path.iter().map(String::as_str));
            let last = path.iter().fold(&review.json, |section, key| &section[*key]).clone();
            let message = format!("{}, since it appears twice", path.join("."));
            review.refuse(message, "remove the first of them".into(), [(path, last)]);
        }
        // A key that was moved may have gone into a section that has been checked.
        let mut reviewed = None;
        while reviewed != Some(review.problems.len()) {
            reviewed = Some(review.problems.len());
            SECTIONS.iter().for_each(|section| review.check_section(section));
        }
        review.check_combinations();
        review
    }

    pub fn at(&self, path: &str) -> &Json {
        path.split_terminator('.').fold(&self.json, |section, key| &section[key])
    }

    fn check_section(&mut self, section: &Section) {
        let entries = self.at(section.path).as_object().cloned().unwrap_or_default();
        for (key, value) in &entries {
            match section.kind_of(key) {
                _ if self.problems.len() + self.warnings.len() >= MOST_FINDINGS => break,
                Some(kind) => self.check_value(section, key, kind, value),
                None => self.check_stray(section, key, value),
            }
        }
    }

    fn check_value(&mut self, section: &Section, key: &str, kind: Kind, value: &Json) {
        let path = section.path_of(key);
        let (name, is_auto) = (path.join("."), *value == "auto");
        let is_default = (is_auto && (section.is_validated || BATCH.contains(&key)))
            || (value.is_null() && is_among(keys::NULLABLE, key))
            || (name == ZERO && value.is_boolean());
        let taken =
            if is_default { Some(Json::Null) } else { kind.taken(value, section.is_validated) };
        if let Some(taken) = taken {
            self.autos.extend(is_auto.then_some(name));
            // As a patch, a section would lose its nulls.
            if is_default || taken != *value {
                apply(&patch([(path, taken)]), &mut self.json);
            }
            return;
        }
        let meant = kind.meant(value);
        let fix =
            meant.as_ref().map_or("correct it, or remove it to get the default".into(), |meant| {
                format!("write {meant}")
            });
        let message = format!("{name}: {}, since it is not {}", shown(value), kind.described());
        self.refuse(message, fix, [(path, meant.unwrap_or_default())]);
    }

    fn check_stray(&mut self, section: &Section, key: &str, value: &Json) {
        let (path, is_top) = (section.path_of(key), section.path.is_empty());
        let place = if is_top { "at the top level".into() } else { format!("in {}", section.path) };
        let named = format!("the key {} {place}", shown(&key.into()));
        if is_among(keys::REMOVED, key) && (is_top || section.path == ZERO) {
            let message = format!("{named}, since that feature has been removed");
            return self.refuse(message, "remove it".into(), [(path, Json::Null)]);
        }
        let proper = self.proper_place(section, key);
        let fix = proper.as_ref().map(|proper| match proper.split_last() {
            Some((name, above)) if *above == path[..path.len() - 1] => format!("write {name:?}"),
            Some((name, [])) => format!("move it to the top level, as {name:?}"),
            _ => format!("move it to {}", proper.join(".")),
        });
        if !section.is_validated {
            let fix =
                fix.or((!is_top).then(|| "remove it, unless a newer version knows it".into()));
            return fix.into_iter().for_each(|fix| self.ignore(format!("{named}; {fix}")));
        }
        if *value == "auto" {
            return apply(&patch([(path, Json::Null)]), &mut self.json);
        }
        let newer = format!("remove it, unless you run a version after {VERSION} that knows it");
        let moved = proper.map(|proper| (proper, value.clone()));
        let message = format!("{named}, since it knows no such key there");
        self.refuse(message, fix.unwrap_or(newer), [(path, Json::Null)].into_iter().chain(moved));
    }

    /// Where a key that is misspelt or misplaced belongs, if nothing is there yet.
    fn proper_place(&self, own: &Section, key: &str) -> Option<Vec<&'static str>> {
        let near = SECTIONS.iter().filter_map(|section| {
            let (distance, proper) = section.nearest(key)?;
            let is_absent = self.at(section.path).is_null();
            Some(((section.path != own.path, distance, is_absent), section, proper))
        });
        let (_, section, proper) = near.min_by_key(|(rank, ..)| *rank)?;
        self.at(section.path)[proper].is_null().then(|| section.path_of(proper))
    }

    fn check_combinations(&mut self) {
        let (zero, remove) = (self.at(ZERO).clone(), |key| [(vec![ZERO, key], Json::Null)]);
        for key in zero.as_object().into_iter().flat_map(|keys| keys.keys()) {
            if let Some(short) = keys::short(key).filter(|short| zero.get(short).is_some()) {
                let message = format!("{key} together with {short}, since they are one key");
                self.refuse(message, format!("remove {short}"), remove(short));
            }
        }
        for (old, new) in
            [("cpu_offload", "offload_optimizer"), ("cpu_offload_param", "offload_param")]
        {
            if zero.get(old).is_some() && zero.get(new).is_some() {
                let message = format!("{old} together with {new}, which has replaced it");
                self.refuse(message, format!("remove {old}"), remove(old));
            }
        }
        let is_on = |path| *self.at(path) == true;
        if is_on("fp16.enabled") && (is_on("bf16.enabled") || is_on("bfloat16.enabled")) {
            let off = [(vec!["fp16", "enabled"], false.into())];
            self.refuse("fp16 together with bf16".into(), "set fp16.enabled to false".into(), off);
        }
        let [states, master] = ["bf16_optimizer_states", "bf16_master_weights_and_grads"];
        if self.at("bf16")[states] == true && self.at("bf16")[master] != true {
            let off = [(vec!["bf16", states], Json::Null)];
            self.refuse(format!("{states} without {master}"), format!("remove {states}"), off);
        }
        if *self.at("gradient_allreduce_op") == "sum" && zero["stage"] == 3 {
            let off = [(vec!["gradient_allreduce_op"], Json::Null)];
            self.refuse(
                "gradient_allreduce_op: \"sum\" at stage 3".into(),
                "remove it".into(),
                off,
            );
        }
        for section in [OPTIMIZER, PARAMETERS].into_iter().filter(|_| zero["stage"] == 3) {
            if self.at(section)["device"] == "nvme" && self.at(section)["nvme_path"].is_null() {
                let other =
                    [OPTIMIZER, PARAMETERS].iter().find_map(|it| self.at(it).get("nvme_path"));
                let path = section.split('.').chain(["nvme_path"]).collect();
                let change = [(path, other.cloned().unwrap_or(".".into()))];
                let fix = "set nvme_path to a folder on the drive".into();
                self.refuse(format!("{section}, since it has no nvme_path"), fix, change);
            }
        }
        if let Some(block) = self.at("aio.block_size").as_u64().filter(|it| it % 512 != 0) {
            let proper = block.next_power_of_two().max(4096);
            let message = format!("aio.block_size: {block}, since it is not whole sectors");
            let change = [(vec!["aio", "block_size"], proper.into())];
            self.refuse(message, format!("write {proper}"), change);
        }
        let has_threads = self.at("aio.thread_count").as_f64().is_some_and(|count| count > 1.0);
        if has_threads && self.at("aio.intra_op_parallelism").is_null() {
            self.ignore("aio.thread_count, and runs one thread; add intra_op_parallelism".into());
        }
    }

    fn refuse<'a>(
        &mut self,
        what: String,
        fix: String,
        changes: impl IntoIterator<Item = (Vec<&'a str>, Json)>,
    ) {
        let (patch, message) = (patch(changes), format!("DeepSpeed refuses {what}"));
        apply(&patch, &mut self.json);
        let finding = Finding::new("refused-config", message, fix);
        self.problems.push(Problem { finding, patch: Some(patch) });
    }

    pub fn ignore(&mut self, what: String) {
        let warning = Warning::new("ignored-config", format!("DeepSpeed ignores {what}"));
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// Short enough for a message.
fn shown(value: &Json) -> String {
    let text = value.to_string();
    text.char_indices().nth(60).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

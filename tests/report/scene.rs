//! A scratch folder of logs, and the binary run inside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/logs");

pub struct Scene(TempDir);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Scene {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// A read log of ours. `more` holds further lines, which may overrule the ones before.
    pub fn ours(&self, threads: u32, round: u32, speed: f64, more: &str) {
        let name = format!("{}_r{round}.txt", stem(threads));
        self.write(name, our_text(threads, speed, &format!("round = {round}\n{more}")));
    }

    /// A log with DeepSpeed's speed line alone, for the operation that starts its name.
    pub fn deepspeed(&self, name: &str, speed: &str) {
        let title = if name.contains("write_") { "Write" } else { "Read" };
        self.write(name, format!("E2E {title} Speed = {speed} GB/sec\n"));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_aiobench"));
        command.current_dir(self.0.path()).arg("report").args(arguments).env_remove("COLUMNS");
        command
    }

    pub fn report(&self, arguments: &[&str]) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let code = output.status.code().unwrap();
        Ran { code, out: text(output.stdout), err: text(output.stderr) }
    }

    pub fn rows(&self, arguments: &[&str]) -> Vec<Value> {
        let ran = self.report(&[arguments, &["--format", "json"]].concat());
        let document: Value = serde_json::from_str(&ran.out).expect(&ran.err);
        assert_eq!(document["schema"], 1);
        document["rows"].as_array().unwrap().clone()
    }
}

impl Ran {
    /// The lines of the table's body, with single spaces between the cells.
    pub fn table(&self) -> Vec<String> {
        let body = self.out.lines().skip_while(|line| !line.starts_with("--")).skip(1);
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        body.take_while(|line| !line.is_empty()).map(squeeze).collect()
    }

    #[track_caller]
    pub fn prints(&self, text: &str) {
        assert!(self.out.contains(text), "no {text:?} in:\n{}", self.out);
    }

    #[track_caller]
    pub fn ends(&self, code: i32, message: &str) {
        assert_eq!(self.code, code, "{}", self.err);
        assert!(self.err.contains(message), "no {message:?} in:\n{}", self.err);
    }
}

pub fn stem(threads: u32) -> String {
    format!("read_block_overlap_t{threads}_p1_d32_bs1M")
}

pub fn our_text(threads: u32, speed: f64, more: &str) -> String {
    format!(
        "aiobench_log_format = 1\nhost = node1\nop = read\nsubmit = block\nmode = overlap\n\
         threads = {threads}\nprocs = 1\nqueue_depth = 32\nblock_size = 1M\nengine = auto\n\
         engine_used = uring\npages_used = huge\nread_speed = {speed} GiB/s\n{more}\n\
         end = complete\n"
    )
}

/// One field of each row.
pub fn field(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[track_caller]
pub fn assert_has(row: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(row.get(name), Some(value), "{name}");
    }
}

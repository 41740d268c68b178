//! Headless Chromium, driven through its debugging pipe so that no port is opened.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value as Json, json};

use crate::common::running::eventually;
use crate::common::{Sandbox, is_root, works};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync \
                     --remote-debugging-pipe";

pub fn is_installed() -> bool {
    works("command -v chromium")
}

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Json,
    calls: u64,
    events: Vec<Json>,
    _profile: Sandbox,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let (profile, sandboxing) = (Sandbox::new(), if is_root() { "--no-sandbox" } else { "" });
        let script = format!(
            "exec chromium {FLAGS} {sandboxing} --user-data-dir=\"$0\" 3<&0 4>&1 </dev/null \
             >/dev/null 2>&1"
        );
        let mut command = Command::new("sh");
        let mut process = command
            .args(["-c", &script])
            .arg(profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            answers,
            session: Json::Null,
            calls: 0,
            events: Vec::new(),
            _profile: profile,
        };
        let tab =
            browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = browser
            .call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}))["sessionId"]
            .take();
        ["Runtime", "Log", "Network"]
            .iter()
            .for_each(|domain| drop(browser.call(&format!("{domain}.enable"), json!({}))));
        browser.resize(1280);
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser.wait_until(
            "document.title === 'aiobench report' && document.readyState === 'complete'",
        );
        browser
    }

    pub fn call(&mut self, method: &str, params: Json) -> Json {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            let mut answer: Json =
                serde_json::from_slice(bytes.strip_suffix(b"\0").expect("Chromium ended")).unwrap();
            if answer["id"] == self.calls {
                assert!(answer["error"].is_null(), "{method}: {answer}");
                return answer["result"].take();
            }
            self.events.push(answer);
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Json {
        let mut outcome =
            self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true}));
        assert!(
            outcome["exceptionDetails"].is_null(),
            "{script}: {outcome} {:?}",
            self.complaints()
        );
        outcome["result"]["value"].take()
    }

    /// The text of each element that the selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.evaluate(&format!(
            "[...document.querySelectorAll({selector:?})].map(it => it.textContent)"
        )))
        .unwrap()
    }

    pub fn wait_until(&mut self, condition: &str) {
        eventually(condition, || (self.evaluate(condition) == true).then_some(()));
    }

    pub fn resize(&mut self, width: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false}),
        );
    }

    /// Errors, console messages, and requests for anything but the page itself.
    pub fn complaints(&self) -> Vec<&Json> {
        let is_complaint = |event: &&Json| match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => {
                event["params"]["type"] != "Document"
                    && !event["params"]["request"]["url"].as_str().unwrap().starts_with("data:")
            }
            "Log.entryAdded" => event["params"]["entry"]["level"] == "error",
            method => ["Runtime.exceptionThrown", "Runtime.consoleAPICalled"].contains(&method),
        };
        self.events.iter().filter(is_complaint).collect()
    }
}

impl Drop for Browser {
    /// Chromium closes by itself, with all its helpers, once its pipe does.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.process.wait();
    }
}

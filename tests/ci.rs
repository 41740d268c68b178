//! CI fails on a test that did not run, unless that test is listed with a reason.

#[path = "common/mod.rs"]
mod common;

use common::Sandbox;

#[test]
fn only_a_listed_test_with_a_reason_may_skip() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "list",
        "# a::b\n*:slow::* it takes an hour\n*:no::reason\nignored:lab it is long\n",
    );
    let check = |output: String| {
        sandbox.write("output", format!("test fine ... ok\n{output}\n"));
        sandbox.shell(&format!("'{}/.ci/check-skips' list <output", env!("CARGO_MANIFEST_DIR")))
    };
    let skipped = |name| format!("test other ... {}", common::skip_line(name, "root"));
    let ignored = |name| format!("test {name} ... ignored, it is long");
    for did_not_run in [skipped, ignored] as [fn(&'static str) -> String; 2] {
        check(did_not_run("slow::one")).exits(0);
        for name in ["a::b", "no::reason", "slower::one"] {
            check(did_not_run(name)).exits(1).says(&format!("{name} did not run"));
        }
    }
    check(ignored("lab")).exits(0);
    check(skipped("lab")).exits(1);
    check(String::new()).exits(0);
}

//! Each runner names a regression by its own id, and keeps the user's reporters.

use ownenv_testkit::Dir;
use ownenv_testkit::projects::{RUST, RUST_BUG};
use serde_json::json;

use crate::repository;

#[track_caller]
fn names(dir: &Dir, command: &str, regression: &str) {
    let report = dir
        .ownenv(&format!("diff {command}"))
        .exited(1)
        .has(json!({ "regressions": [regression], "missing": [] }))
        .json();
    assert!(report["messages"][regression].as_str().unwrap().contains("2000"), "{report}");
}

/// The rerun command runs the regression, and no test that passes.
#[track_caller]
fn reruns_one(dir: &Dir, command: &str) {
    let rerun = dir.ownenv(&format!("diff {command}")).json()["rerun"].as_str().unwrap().replacen("ownenv", "", 1);
    let tests = &dir.ownenv(&rerun).json()["tests"];
    assert!(tests["failed"] == 1 && tests["passed"] == 0, "{tests}");
}

#[test]
fn unittest() {
    let tests = "import unittest, tax\n\nclass Tax(unittest.TestCase):\n    def test_rate(self):\n        with self.subTest(zone=1):\n            \
        self.assertEqual(tax.RATE, 20)\n    def test_other(self): pass\n    @unittest.skip('later')\n    def test_later(self): pass\n";
    let main = repository(&[("tax.py", "RATE = 20"), ("test_tax.py", tests)]);
    main.ownenv("run python3 -m unittest")
        .proven(0)
        .has(json!({ "tests": { "passed": 2, "failed": 0, "skipped": 1 } }));
    names(main.write(&[("tax.py", "RATE = 2000")]), "python3 -m unittest", "test_tax.Tax.test_rate");
    reruns_one(&main, "python3 -m unittest");
}

const SUITE: &str = "describe('tax', () => { test('rate (%)', () => { expect(rate).toBe(20); }); test('other', () => {}); test.skip('later', () => {}); });";

fn javascript([runner, version]: [&str; 2], script: &str, files: &[(&str, &str)]) {
    let manifest = json!({ "devDependencies": { runner: version }, "scripts": { "test": script } }).to_string();
    let suite = format!("const rate = require('./rate.json');\n{SUITE}");
    let main =
        repository(&[&[("package.json", &*manifest), ("rate.json", "20"), ("tax.test.js", &suite)], files].concat())
            .provisioned("npm install");
    let counts = json!({ "tests": { "passed": 2, "failed": 0, "skipped": 1 } });
    main.ownenv("run").proven(0).has(counts.clone()).says("own reporter");
    main.ownenv("run --witness runtime").proven(0).has(counts);
    names(main.write(&[("rate.json", "2000")]), "", "tax.test.js > tax > rate (%)");
    reruns_one(&main, "");
}

#[test]
fn vitest() {
    let config = "export default { test: { globals: true, reporters: ['dot', { onInit() { console.log('own reporter'); } }] } };";
    for version in ["*", "2"] {
        javascript(["vitest", version], "vitest run", &[("vitest.config.mjs", config)]);
    }
}

#[test]
fn jest() {
    javascript(
        ["jest", "*"],
        "jest --reporters ./own.js",
        &[("own.js", "module.exports = class { onRunComplete() { console.log('own reporter'); } };")],
    );
}

#[test]
fn node_test() {
    let prelude = "const { describe, test } = require('node:test'), rate = require('./rate.json');\n\
        const expect = (found) => ({ toBe: (wanted) => require('node:assert').equal(found, wanted) });\n";
    let main = repository(&[("rate.json", "20"), ("tax.test.js", &format!("{prelude}{SUITE}"))]);
    for command in ["node --test --test-reporter tap", "node tax.test.js"] {
        main.ownenv(&format!("run {command}"))
            .proven(0)
            .has(json!({ "tests": { "passed": 2, "failed": 0, "skipped": 1 } }));
    }
    names(main.write(&[("rate.json", "2000")]), "node --test", "tax.test.js > tax > rate (%)");
    main.write(&[
        ("rate.json", "20"),
        ("exit.test.js", &format!("{prelude}test('a', () => process.exit(0)); test('b', () => {{ throw 1; }});")),
    ]);
    main.is_falsely_green("node --test").ownenv("diff node --test").exited(97);
}

#[test]
fn cargo_test_and_nextest() {
    let documented = "/// ```\n/// assert!(true);\n/// ```\npub const RATE: u32 = 20;\n";
    let main =
        repository(&[RUST, &[("src/tax.rs", documented)]].concat()).provisioned("cargo generate-lockfile --offline");
    main.ownenv("run cargo test -q").proven(0).has(json!({ "tests": { "passed": 3, "failed": 0, "skipped": 0 } }));
    main.write(&[("src/tax.rs", &format!("\n\n{}", documented.replace("20", "2000")))]);
    names(&main, "cargo test -q", "rate");
    names(main.write(RUST_BUG), "cargo nextest run", "shop rate");
    reruns_one(&main, "cargo nextest run");
    main.write(&[("src/tax.rs", "not Rust")]).ownenv("diff").exited(97);
}

#[test]
fn a_junit_report_counts_only_if_it_is_whole_and_new() {
    let report =
        |inside: &str| format!("<testsuite><testcase classname='tax' name='rate'>{inside}</testcase></testsuite>");
    let main = repository(&[
        ("results.xml", &report("")),
        ("job", "#!/bin/sh\nmkdir -p build; cat results.xml >build/junit.xml\n"),
    ]);
    let command = "--junit build/junit.xml ./job";
    main.ownenv(&format!("diff {command}")).exited(0);
    names(main.write(&[("results.xml", &report("<failure>2000</failure>"))]), command, "tax::rate");
    main.write(&[("results.xml", &report("")[..50])]).ownenv(&format!("diff {command}")).exited(97);
    main.write(&[("build/junit.xml", &report(""))])
        .ownenv("diff --junit build/junit.xml cat app.txt")
        .exited(97)
        .says("earlier run");
    main.ownenv("diff --junit absent.xml cat app.txt").exited(97).says("was not written");
    main.ownenv("diff cat app.txt").exited(97).says("--junit");
}

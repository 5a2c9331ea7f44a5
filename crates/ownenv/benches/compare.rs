//! ownenv against what it replaces. Run it with `scripts/bench [GROUP…]`.
//!
//! The two commands of a pair take turns, so that both meet the same machine. Times are medians, and the ratio is the
//! median of each round's own. Memory is ownenv's own peak, without its children, sampled in a round that warms up.

use std::process::Stdio;
use std::time::{Duration, Instant};

use ownenv_testkit::projects::{PYTHON, RUST, UV_SYNC};
use ownenv_testkit::{Dir, Files, Mock};

const GROUPS: [(&str, fn()); 11] = [
    ("run", run),
    ("vitest", vitest),
    ("cargo", cargo),
    ("new", new),
    ("diff", diff),
    ("reuse", reuse),
    ("fleet", fleet),
    ("prune", prune),
    ("report", report),
    ("files", files),
    ("scale", scale),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("| work | against | ownenv | other | ratio | memory |\n| --- | --- | --- | --- | --- | --- |");
    // `scale` takes long, and runs only by name.
    for (_, group) in GROUPS
        .iter()
        .filter(|(name, _)| wanted.iter().any(|word| word == name) || wanted.is_empty() && *name != "scale")
    {
        group();
    }
}

/// The time that a command takes, and with `sample` its peak memory in MB.
fn time(dir: &Dir, line: &str, sample: bool) -> (Duration, u64) {
    let mut command = dir.command(&shlex::split(line).unwrap());
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while sample && child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak = status
            .split_once("VmHWM:")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
            .unwrap_or(peak);
        std::thread::sleep(Duration::from_micros(500));
    }
    let (code, elapsed) = (child.wait().unwrap().code(), started.elapsed());
    // `check` fails on the merged worktrees of a fleet.
    assert!(code == Some(0) || code == Some(1) && line == "ownenv check", "{}", dir.sh(line));
    (elapsed, peak / 1024)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// `reset` runs before each command, untimed.
fn pair(dir: &Dir, [work, against]: [&str; 2], [ours, theirs]: [&str; 2], rounds: usize, reset: &dyn Fn()) {
    let once = |line: &str, sample: bool| (reset(), time(dir, line, sample)).1;
    let (_, memory) = (once(theirs, false), once(ours, true).1);
    let (mut own, mut other) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let mut turns = [(ours, &mut own), (theirs, &mut other)];
        turns.rotate_left(round % 2);
        turns.into_iter().for_each(|(line, times)| times.push(once(line, false).0.as_secs_f64() * 1000.0));
    }
    let ratio = median(own.iter().zip(&other).map(|(own, other)| own / other).collect());
    let (own, other) = (median(own), median(other));
    println!("| {work} | {against} | {own:.1} ms | {other:.1} ms | {ratio:.2} | {memory} MB |");
}

fn alone(dir: &Dir, work: &str, line: &str) {
    let (memory, elapsed) = (time(dir, line, true).1, time(dir, line, false).0);
    println!("| {work} | | {} ms | | | {memory} MB |", elapsed.as_millis());
}

fn repository(files: Files) -> Dir {
    Dir::repository(env!("CARGO_BIN_EXE_ownenv"), files)
}

/// A uv project with this many more files, fifty to a directory.
fn shop(files: usize) -> Dir {
    let main = repository(PYTHON);
    for at in 0..files {
        main.write(&[(&format!("data/d{}/f{at}.txt", at / 50), &format!("line of file {at}\n").repeat(40))]);
    }
    main.provisioned(UV_SYNC)
}

/// A worktree of a project with 400 modules and five tests for each. Each test counts to `effort`.
fn suite(effort: usize) -> Dir {
    let main = repository(PYTHON);
    for at in 0..400 {
        let tests: String =
            (0..5).map(|case| format!("\ndef test_{case}():\n    assert total({effort}) >= {case}\n")).collect();
        main.write(&[
            (&format!("src/shop/m{at}.py"), "def total(count):\n    return sum(range(count))\n"),
            (&format!("tests/test_m{at}.py"), &format!("from shop.m{at} import total\n{tests}")),
        ]);
    }
    main.provisioned(UV_SYNC).new_worktree("work")
}

fn run() {
    let worktree = shop(0).new_worktree("work");
    let lines = ["ownenv run python -c 'import shop'", "uv run python -c 'import shop'"];
    pair(&worktree, ["`run` of a trivial Python command", "`uv run`"], lines, 100, &|| ());
    let hook = worktree.write(&[("../input", r#"{"cwd": ".", "tool_input": {"command": "ls -l | grep x"}}"#)]);
    let lines =
        ["sh -c 'exec ownenv hook pre-tool-use <../input'", "sh -c 'exec git rev-parse --show-toplevel <../input'"];
    pair(hook, ["the hook that sees every shell command", "`git rev-parse`"], lines, 300, &|| ());
    let worktree = suite(100);
    pair(
        &worktree,
        ["`run` of 2,000 tests in 400 modules", "bare pytest"],
        ["ownenv run pytest -q", ".venv/bin/pytest -q"],
        41,
        &|| (),
    );
    let worktree = shop(2000).new_worktree("work");
    worktree.must("sleep 2 && git status && ownenv run");
    pair(&worktree, ["`verify`, 2,000 files", "`git status`"], ["ownenv verify", "git status"], 50, &|| ());
}

fn vitest() {
    let main = repository(&[("package.json", r#"{"type": "module", "devDependencies": {"vitest": "*"}}"#)]);
    for at in 0..20 {
        main.write(&[(
            &format!("t{at}.test.js"),
            "import { test } from 'vitest';\nfor (let at = 0; at < 25; at++) test(`case ${at}`, () => {});",
        )]);
    }
    let worktree = main.provisioned("npm install").new_worktree("work");
    pair(
        &worktree,
        ["`run` of vitest, 20 files", "bare vitest"],
        ["ownenv run vitest run", "node_modules/.bin/vitest run"],
        9,
        &|| (),
    );
}

fn cargo() {
    let worktree = repository(RUST).provisioned("cargo add -q serde_json itoa && cargo fetch -q").new_worktree("work");
    let clean = || _ = worktree.must("rm -rf target");
    pair(
        &worktree,
        ["`run` of `cargo test` from clean", "bare cargo"],
        ["ownenv run cargo test", "cargo test"],
        15,
        &clean,
    );
}

fn new() {
    let main = shop(2000);
    let lines = ["ownenv new x --path ../x", "sh -c 'git worktree add -b x ../x && cd ../x && uv sync --all-extras'"];
    let reset = || _ = main.sh("git worktree remove --force ../x; git branch -D x; sync");
    pair(&main, ["`new`, 2,000 files", "`git worktree add` and `uv sync`"], lines, 15, &reset);
}

fn diff() {
    let worktree = suite(400_000);
    let twice = "sh -c '.venv/bin/pytest -q && .venv/bin/pytest -q'";
    pair(&worktree, ["`diff`", "two bare runs"], ["ownenv diff pytest -q", twice], 3, &|| ());
}

fn reuse() {
    let lines = ["ownenv diff --reuse-baseline pytest -q", ".venv/bin/pytest -q"];
    pair(&suite(400_000), ["`diff --reuse-baseline`", "one bare run"], lines, 7, &|| ());
}

/// Adds provisioned worktrees, each with a commit. The first `merged` are squashed into the primary.
fn populate(main: &Dir, range: std::ops::Range<usize>, merged: usize) {
    for at in range.clone() {
        main.new_worktree(&format!("b{at}")).commit(&[(&format!("work-{at}.txt"), &format!("{:?}", Instant::now()))]);
    }
    range.filter(|at| *at < merged).for_each(|at| main.land(&format!("b{at}"), "squash"));
}

fn fleet() {
    let main = shop(2000);
    populate(&main, 0..90, 42);
    // Each index is refreshed once, as in a worktree that has been used. `wt list` would otherwise pay for that.
    main.must("sleep 1; for worktree in ../shop.worktrees/*; do git -C $worktree status -s; done");
    for command in ["check", "audit"] {
        pair(
            &main,
            [&format!("`{command}`, 90 worktrees of 2,000 files"), "`wt list`"],
            [&format!("ownenv {command}"), "wt list"],
            9,
            &|| (),
        );
    }
    let commit = || _ = main.commit(&[("app.txt", &format!("{:?}", Instant::now()))]);
    for command in ["check", "audit"] {
        pair(
            &main,
            [&format!("`{command}`, the same, after a commit to the base"), "`wt list`"],
            [&format!("ownenv {command}"), "wt list"],
            5,
            &commit,
        );
    }
}

fn prune() {
    let main = shop(2000);
    main.write(&[("package.json", r#"{"devDependencies": {"eslint": "9"}}"#)]).must("npm install");
    main.commit(&[]);
    // Copies, as the installers make them: uv links its files from a cache, and npm writes its record last.
    let install =
        format!("cp -al {0}/.venv . && cp -a {0}/node_modules . && touch node_modules/.package-lock.json", main.text());
    let add = |at: usize| {
        let worktree = main.new_worktree(&format!("b{at} --no-sync"));
        worktree.must(&install);
        worktree.commit(&[(&format!("work-{at}.txt"), &format!("{:?}", Instant::now()))]);
    };
    (60..90).for_each(add);
    let by_hand = "sh -c 'for at in $(seq 0 59); do git worktree remove ../shop.worktrees/b$at && git branch -D b$at || exit; done'";
    let reset = || {
        (0..60).for_each(add);
        (0..60).for_each(|at| main.land(&format!("b{at}"), "squash"));
        main.must("sync");
    };
    pair(&main, ["`prune` of 60 out of 90", "a loop of git commands"], ["ownenv prune --yes", by_hand], 3, &reset);
    assert_eq!(main.must("find .git/ownenv/removals -path '*/files/*' | head -3"), "", "a package was saved");
}

fn report() {
    let cases: String = (0..100_000)
        .map(|at| format!("<testcase classname='tests.test_module_{}' name='test_case_{at}'/>\n", at / 100))
        .collect();
    let main = repository(&[("results.xml", &format!("<testsuite>{cases}</testsuite>"))]);
    alone(
        &main,
        "`diff` of two reports of 100,000 tests",
        "ownenv diff --junit ../junit.xml cp results.xml ../junit.xml",
    );
}

fn files() {
    for count in [10_000, 100_000] {
        let main = shop(count);
        for command in ["run python -c pass", "verify python -c pass", "audit"] {
            alone(&main, &format!("`{command}`, {count} files"), &format!("ownenv {command}"));
        }
    }
}

/// Each size and ten times it.
fn scale() {
    let (main, mut made) = (shop(200), 0);
    for count in [90, 900] {
        populate(&main, made..count, count / 3);
        made = count;
        for command in ["check", "audit"] {
            alone(&main, &format!("`{command}`, {count} worktrees of 200 files"), &format!("ownenv {command}"));
        }
    }
    for count in [2_000, 20_000] {
        let (main, mock) = (repository(&[]), Mock::gitea((1..=count).rev().map(Mock::closed_pull).collect()));
        main.working("work").must(&format!(
            "git remote add origin {} && git config ownenv.forge gitea && git config ownenv.forgeUrl {}",
            main.text(),
            mock.url
        ));
        alone(&main, &format!("`audit`, {count} pull requests"), "ownenv audit");
    }
    for count in [100_000, 1_000_000] {
        let script = format!(
            "import os\nfor at in range({count}):\n    os.close(os.open(f'../many/{{at % 1000}}/{{at // 1000 % 100}}', os.O_RDONLY))\n"
        );
        let main = repository(&[("opens.py", &script)]);
        main.must("for dir in $(seq 0 999); do mkdir -p ../many/$dir && (cd ../many/$dir && touch $(seq 0 99)); done");
        alone(&main, &format!("`run` that opens {count} files"), "ownenv run python3 opens.py");
    }
}

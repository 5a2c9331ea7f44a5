//! The real Claude Code and the real sandbox of Codex, with no account, in a network namespace with loopback alone.
//! `scripts/test-agents` installs them and runs these tests.

use ownenv_testkit::projects::PYTHON_BUG;
use ownenv_testkit::{Dir, Ran, helper, tools};
use serde_json::{Value, json};

use crate::shop;

/// Runs a command where it can reach nothing but a model that makes these tool calls.
fn isolated(dir: &Dir, calls: Value, command: &[&str]) -> Ran {
    let namespace = ["unshare", "--map-root-user", "--net"];
    let probe = dir.exec(&[&namespace[..], &["true"]].concat(), "");
    assert_eq!(probe.code, 0, "these tests need a network namespace, and this machine allows none:\n{probe}");
    let dir = dir.with_first_on_path(&tools().join("agents/node_modules/.bin")).with("UV_OFFLINE", "1");
    dir.exec(&[&namespace[..], &["python3", &helper("scripted_model.py"), &calls.to_string()], command].concat(), "")
}

fn bash(command: &str) -> Value {
    json!(["Bash", { "command": command }])
}

/// A project that is set up for Claude Code, in a shell that has the primary checkout's environment.
fn for_claude(permissions: Value) -> Dir {
    let main = shop(&[(".claude/settings.json", &json!({ "permissions": permissions }).to_string())]);
    main.must("ownenv init --agent claude && echo .claude/worktrees >> .gitignore");
    main.commit(&[]);
    let trusted = json!({ "projects": { main.text(): { "hasTrustDialogAccepted": true } } });
    main.write(&[("../home/.claude.json", &trusted.to_string())]);
    main.activated(&main)
}

#[test]
#[ignore = "run scripts/test-agents"]
fn claude_gets_a_provisioned_worktree_in_which_a_bare_pytest_is_red() {
    let main = for_claude(json!({ "allow": ["Bash(pytest:*)", "Bash(git apply:*)"] }));
    main.write(PYTHON_BUG).must("git diff > ../bug.patch && git checkout -q .");
    let apply = |options: &str| bash(&format!("git apply {options} {}/bug.patch", main.top.display()));
    let leave = json!(["ExitWorktree", { "action": "remove" }]);
    let calls = json!([["EnterWorktree", { "name": "fix" }], apply(""), bash("pytest -q"), apply("-R"), leave]);
    let ran =
        isolated(&main, calls, &["claude", "-p", "go", "--allowedTools", "EnterWorktree", "ExitWorktree"]).exited(0);
    let answer = ran.json()[2].to_string();
    assert!(answer.contains("1 failed") && answer.contains("this worktree's own code"), "{ran}");
    assert!(!main.has(".claude/worktrees/fix"), "{ran}");
}

#[test]
#[ignore = "run scripts/test-agents"]
fn claude_started_in_a_worktree_of_its_own_has_an_environment_there() {
    let main = for_claude(json!({ "allow": ["Bash(pytest:*)"] }));
    let ran = isolated(&main, json!([bash("pytest -q")]), &["claude", "-p", "go", "--worktree", "fix"])
        .exited(0)
        .says("proven to be");
    assert!(main.has(".claude/worktrees/fix/.venv/bin/pytest"), "{ran}");
}

#[test]
#[ignore = "run scripts/test-agents"]
fn the_rewrite_runs_nothing_that_the_user_has_not_permitted() {
    for permissions in [json!({}), json!({ "deny": ["Bash(pytest:*)"], "allow": ["Bash(ownenv:*)"] })] {
        let ran = isolated(
            &for_claude(permissions),
            json!([bash("pytest -q")]),
            &["claude", "-p", "go", "--permission-mode", "default"],
        )
        .exited(0);
        assert!(ran.json()[0].is_string() && !ran.out.contains("passed"), "{ran}");
    }
}

#[test]
#[ignore = "run scripts/test-agents"]
fn run_diff_and_verify_work_in_the_sandbox_of_codex() {
    let main = shop(&[]);
    main.must("ownenv init --agent codex");
    main.commit(&[]);
    let worktree = main.worktree("work").activated(&main);
    let settings: toml_edit::DocumentMut = main.read(".codex/environments/environment.toml").parse().unwrap();
    worktree.must(settings["setup"]["script"].as_str().unwrap());
    // Codex lets a command write to the temporary directory, so that must not be the one around the repository.
    worktree.write(&[("../../tmp/.keep", "")]);
    let (temporary, home) = (main.top.join("tmp"), main.top.join("home"));
    let sandboxed = |line: &str| {
        let read_only = format!("mount --bind -o ro {0} {0} && exec \"$@\"", main.text());
        let command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            &read_only,
            "sh",
            "codex",
            "sandbox",
            "-P",
            ":workspace",
            "--",
            "sh",
            "-c",
            line,
        ];
        isolated(&worktree.with("TMPDIR", &temporary).with("HOME", &home), json!([]), &command)
    };
    sandboxed("ownenv run && ownenv verify").exited(0).says("runtime witness");
    sandboxed("ownenv sync").exited(2).says("writable_roots");
    worktree.write(PYTHON_BUG).is_falsely_green("pytest -q");
    sandboxed("ownenv diff").exited(1).says("1 regression");
    main.must("git -C ../worktrees/work checkout -q . && ownenv remove work --yes");
}

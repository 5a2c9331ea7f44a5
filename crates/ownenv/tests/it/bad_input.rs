//! Bad input gets a clear error and changes nothing. A file as people save it, and a hostile name, just work.

use std::os::unix::ffi::OsStrExt;

use ownenv_testkit::Dir;
use ownenv_testkit::projects::{PYPROJECT, PYTHON, PYTHON_BUG};
use serde_json::json;

use crate::{repository, shop};

#[track_caller]
fn is_rejected(dir: &Dir, arguments: &str, code: &str, cause: &str) {
    let state = || dir.sh("git branch --list; git worktree list").out;
    let before = state();
    let ran = dir.ownenv(arguments).exited(if arguments.starts_with("run") { 125 } else { 2 }).says(cause);
    assert_eq!((&ran.json()["error"]["code"], state()), (&json!(code), before), "{ran}");
}

#[test]
fn each_mistake_has_its_own_error() {
    let main = repository(PYTHON);
    main.must("git init -q ../unborn && mkdir ../taken && touch ../taken/file");
    main.worktree("busy");
    is_rejected(&main.at(".."), "new x", "not_a_repository", "not in a git repository");
    is_rejected(&main.at("../unborn"), "new x", "no_commit", "no commit yet");
    is_rejected(&main, "new busy", "branch_in_use", "worktrees/busy");
    is_rejected(&main, "new x --path ../taken", "path_taken", "taken");
    is_rejected(&main, "new -- --force", "usage", "not a valid name");
    is_rejected(&main, "new x --from nowhere", "usage", "names no commit");
    is_rejected(&main, "sync nowhere", "unknown_worktree", "nowhere");
    is_rejected(&main, "run --no-such-flag", "usage", "--no-such-flag");
    is_rejected(main.write(&[("ownenv.toml", "[sync]\nextra = []")]), "new x", "config", "unknown field `extra`");
    main.commit(&[("ownenv.toml", ""), ("pyproject.toml", "[project\n")]);
    is_rejected(&main, "new x", "invalid_file", "pyproject.toml");
    is_rejected(&main, "run pytest", "invalid_file", "line 1");
}

#[test]
fn a_missing_or_old_tool_is_named() {
    let main = shop(&[]);
    main.must("ln -s $(command -v sh) ../bin/sh && mkdir ../git && ln -s $(command -v git) ../git/git");
    let bare = main.with("PATH", main.top.join("bin"));
    is_rejected(&bare, "new x", "tool_not_found", "git is not installed");
    is_rejected(&bare.with_first_on_path(&main.top.join("git")), "new x", "tool_not_found", "uv is not installed");
    main.write(&[("../old/git", "#!/bin/sh\necho git version 2.30.1\n")]);
    is_rejected(&main.with_first_on_path(&main.top.join("old")), "audit", "tool_not_found", "needs git 2.38");
}

#[test]
fn input_past_a_limit_is_refused() {
    let main = repository(&[]);
    is_rejected(main.write(&[("ownenv.toml", &"#".repeat(5 << 20))]), "sync", "config", "limit of 4 MiB");
    is_rejected(main.write(&[("ownenv.toml", &format!("test = {}", "[".repeat(100_000)))]), "sync", "config", "recurs");
    is_rejected(
        main.write(&[("ownenv.toml", ""), ("package.json", &"[".repeat(100_000))]),
        "sync",
        "invalid_file",
        "recursion limit",
    );
    let nested = "- ".repeat(100_000);
    is_rejected(
        main.write(&[("package.json", "{}"), ("pnpm-workspace.yaml", &nested)]),
        "sync",
        "invalid_file",
        "limit",
    );
}

#[test]
fn the_way_an_editor_saves_a_file_changes_nothing() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let worktree = shop(&[]).new_worktree("work");
    let (manifest, config) = (PYPROJECT.replace('\n', "\r\n"), saved("# ours\ntest = ['pytest', '-q']\n"));
    worktree.write(&[
        ("pyproject.toml", &manifest),
        ("ownenv.toml", &config),
        (".python-version", &saved("# pinned\nCPython@3.12 \n")),
    ]);
    worktree.ownenv("run").proven(0).has(json!({ "command": ["pytest", "-q"] }));
    worktree.write(&[(".python-version", &saved("# pinned\n3.9\n"))]).ownenv("run").found(98, "interpreter_off_pin");
}

#[test]
fn hostile_names_stay_text() {
    let main = shop(&[]);
    let place = main.top.join(std::ffi::OsStr::from_bytes(b"-it's \"$(touch pwned)\"\n\x1b[2J"));
    let worktree = main.worktree_at("a'b$(x)`y`", place);
    worktree.commit(PYTHON_BUG);
    for command in ["run", "doctor", "check", "audit --verbose", "prune"] {
        let ran = worktree.sh(&format!("ownenv --color always {command}"));
        assert!(!format!("{}{}", ran.out, ran.err).contains("\x1b[2J"), "{ran}");
    }
    main.follow_remedy(&worktree.ownenv("run").found(98, "env_missing"));
    assert!(worktree.has(".venv") && !main.has("pwned"));
}

#[test]
fn a_closed_pipe_is_never_a_pass() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(repository(&[]).command(&["ownenv", "check"]).stdout(writer).output().unwrap().status.code(), Some(2));
}

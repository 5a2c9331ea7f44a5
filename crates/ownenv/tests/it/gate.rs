//! `check`, `doctor` and the pytest guard: finding a bad environment without `run`.

use ownenv_testkit::projects::{PYPROJECT, PYTHON, PYTHON_BUG, UV_SYNC};
use serde_json::json;

use crate::{repository, shop};

#[test]
fn a_fault_in_one_worktree_does_not_stop_the_check_of_the_others() {
    let main = shop(&[]);
    main.working("healthy").provisioned(UV_SYNC);
    main.ownenv("check").exited(0).has(json!({ "ok": true, "findings": [] }));
    main.worktree("a-broken").write(&[("pyproject.toml", "[project")]);
    main.worktree("b-odd").must("mkdir -p .venv/pyvenv.cfg");
    main.worktree("c-bare");
    main.worktree("d-linked").link(".venv", main.path.join(".venv"));
    main.git("worktree add -q --detach ../worktrees/e-detached");
    let report = main.ownenv("check").exited(1).json();
    let found: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| json!([finding["code"], finding["severity"]]))
        .collect();
    let wanted = [
        ["unreadable", "error"],
        ["unreadable", "error"],
        ["env_missing", "error"],
        ["env_shared", "error"],
        ["env_missing", "warning"],
    ];
    assert_eq!(json!(found), json!(wanted));
    main.ownenv("check healthy ../worktrees/e-detached").exited(0);
}

#[test]
fn only_a_landed_branch_is_stale() {
    let main = repository(&[("ownenv.toml", "[cleanup]\nprotect = ['release/*']")]);
    let fresh = main.worktree("fresh");
    for style in ["merge", "squash", "rebase"] {
        main.working(style);
        main.land(style, style);
        main.follow_remedy(&main.ownenv("check").found(1, "merged_stale"));
    }
    fresh.git("merge -q --ff-only main");
    main.finished("release/1");
    assert!(main.git("branch --merged").contains("fresh"), "git is not misled");
    main.ownenv("check").exited(0);
}

#[test]
fn fix_wheels_only_links_the_wheels() {
    let main = crate::provision::vendoring();
    let worktree = main.worktree("work");
    assert_eq!(main.ownenv("check").errors(), ["env_missing", "vendor_missing"]);
    assert_eq!(main.ownenv("check --fix-wheels").errors(), ["env_missing"]);
    assert_eq!(worktree.git("status --porcelain --ignored"), "!! vendor/");
}

#[test]
fn deep_finds_an_edited_dependency() {
    let worktree = shop(&[]).with("UV_LINK_MODE", "copy").new_worktree("work");
    worktree.ownenv("check --deep").exited(0);
    worktree.must("echo >>.venv/lib/python3.12/site-packages/iniconfig/__init__.py");
    worktree.ownenv("check").exited(0);
    worktree.ownenv("check --deep").found(1, "env_modified").says("iniconfig/__init__.py");
}

#[test]
fn commands_that_only_read_execute_nothing_of_a_worktrees() {
    let main = shop(&[]);
    let worktree = main.new_worktree("work");
    let plant = format!("#!/bin/sh\ntouch {}/ran\ncat\n", main.top.display());
    worktree.must("rm .venv/bin/python");
    worktree.write(&[
        (".venv/bin/python", &plant),
        ("plant", &plant),
        (".gitattributes", "*.txt filter=own\n"),
        ("app.txt", &worktree.read("app.txt").to_uppercase()),
    ]);
    worktree.must("git config filter.own.clean ./plant && git config core.fsmonitor ./plant");
    for command in ["check --deep --fix-wheels", "verify", "audit"] {
        worktree.ownenv(command);
        assert!(!main.has("../ran"), "{command}");
    }
    worktree.git("status");
    assert!(main.has("../ran"), "the plant does not work");
}

#[test]
fn doctor_shows_what_would_be_picked() {
    let main = shop(&[(".python-version", "3.12")]);
    let worktree = main.worktree("work").provisioned("uv sync -q").activated(&main);
    let report = worktree.ownenv("doctor").found(1, "tool_missing").says("inherited_variable").json();
    let stray = format!("{}/.venv/bin/pytest", main.text());
    assert_eq!(report["tools"][1], json!({ "name": "pytest", "in_environment": null, "on_path": stray }));
    worktree.sh("ownenv doctor").says(&stray).says("pin 3.12").says("shop: editable, from src");
    main.ownenv("doctor").exited(0).has(json!({ "findings": [] }));
}

/// Shows the trap, the guard and the healthy twin on this version of Python, with and without xdist.
fn guard_stops_a_bare_pytest(python: &str) {
    let conftest = "\"\"\"Shared.\"\"\"\nfrom __future__ import annotations\nimport shop.tax\n\ndef pytest_report_header():\n    return 'ours'\n";
    let manifest = PYPROJECT.replace("\"pytest\"", "\"pytest-xdist\"");
    let files = [("pyproject.toml", &*manifest), ("conftest.py", conftest), (".python-version", python)];
    let main = repository(&[PYTHON, &files].concat()).provisioned(UV_SYNC);
    let worktree = main.broken(PYTHON_BUG);
    worktree.activated(&main).is_falsely_green("pytest");
    let main = main.provisioned("ownenv init --pytest-guard");
    main.ownenv("init --pytest-guard").has(json!({ "written": [] }));
    worktree.git("merge -q --no-edit main");
    for command in ["pytest", "pytest -n 2", "python -m pytest tests/test_tax.py"] {
        worktree.activated(&main).sh(command).exited(98).says(worktree.text()).says(".venv").says("ownenv sync");
        main.activated(&main).sh(command).exited(0).says("ours");
    }
    worktree.must(UV_SYNC);
    worktree.sh(".venv/bin/pytest").exited(1);
    worktree.with("PYTHONPATH", main.path.join("src")).sh(".venv/bin/pytest").exited(98);
    let late = format!("import sys\nsys.path.append('{}/src')\n", main.text());
    worktree.write(&[("tests/test_late.py", &late)]).sh(".venv/bin/pytest").exited(98);

    main.git("clone -q . ../lone");
    main.at("../lone").activated(&main).sh("pytest && rm -rf .git && pytest").exited(0);
}

#[test]
fn the_guard_stops_a_bare_pytest() {
    guard_stops_a_bare_pytest("3.12");
}

#[test]
fn the_guard_stops_a_bare_pytest_on_the_oldest_python() {
    guard_stops_a_bare_pytest("3.9");
}

#[test]
fn the_guard_joins_a_conftest_that_a_second_one_would_clash_with() {
    let main = shop(&[("tests/conftest.py", "")]).provisioned("ownenv init --pytest-guard");
    let worktree = main.broken(PYTHON_BUG);
    main.sh(".venv/bin/pytest --doctest-modules").exited(0);
    worktree.activated(&main).sh("pytest").exited(98);
}

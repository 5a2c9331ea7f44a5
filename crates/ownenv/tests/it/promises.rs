//! Interfaces only grow, and what a release stored opens in every later one.

use ownenv_testkit::Dir;
use ownenv_testkit::projects::PYTHON_BUG;
use serde_json::{Value, json};

use crate::{project, repository, shop};

#[test]
fn the_man_pages_and_schemas_are_current() {
    let made = repository(&[]);
    made.must("ownenv generate .");
    for dir in ["man", "schemas"] {
        assert!(
            made.at(dir).snapshot().values().map(|it| &it.1).eq(made
                .at(project().join(dir))
                .snapshot()
                .values()
                .map(|it| &it.1)),
            "run `cargo run -- generate .`"
        );
    }
}

#[test]
fn help() {
    let commands = "'' new sync run check doctor diff verify attest env status audit prune remove restore lease 'lease acquire' init hook";
    let script = format!(
        "for command in {commands}; do echo \"\\$ ownenv $command --help\"; ownenv $command -h | sed '/^Global options/,$d'; done; ownenv -h | sed -n '/^Global options/,$p'"
    );
    insta::assert_snapshot!(repository(&[]).must(&script));
}

/// Without what differs from run to run.
fn steady(value: &mut Value, top: &str) {
    match value {
        Value::String(text) if text.len() >= 10 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            *text = "<id>".into()
        }
        Value::String(text) if text.starts_with("20") && text.ends_with('Z') => *text = "<time>".into(),
        Value::String(text) => *text = text.replace(top, "/src"),
        Value::Array(items) => items.iter_mut().for_each(|item| steady(item, top)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if ["on_path", "size", "uninspected_processes", "version"].contains(&name.as_str()) {
                    *field = "<varies>".into();
                }
                steady(field, top);
            }
        }
        _ => {}
    }
}

#[test]
fn documents() {
    let main = shop(&[]);
    let mut transcript = String::new();
    let mut show = |dir: &Dir, arguments: &str| {
        let mut document = dir.ownenv(arguments).json();
        steady(&mut document, main.top.to_str().unwrap());
        transcript += &format!("$ ownenv --json {arguments}\n{document:#}\n");
    };
    show(&main, "new work");
    let lane = main.at(main.top.join("shop.worktrees/work"));
    ["sync", "run", "verify", "doctor", "lease acquire --owner a", "lease release --owner a"]
        .iter()
        .for_each(|command| show(&lane, command));
    lane.commit(PYTHON_BUG);
    show(&lane, "diff");
    main.land("work", "squash");
    // From outside, or its own process id would be in the document.
    show(&main.at(".."), "-C shop audit");
    ["check", "prune work --yes", "restore --list", "restore", "init", "remove nothing"]
        .iter()
        .for_each(|command| show(&main, command));
    insta::assert_snapshot!(transcript);
}

/// The fixture is a repository in `/ownenv-fixture`: its commits, and the files that ownenv kept in `.git`.
#[test]
fn a_store_of_format_1_opens_whole() {
    let main = repository(&[]).at("../old/shop");
    let (fixture, place) = (project().join("crates/ownenv/tests/fixtures/format-1"), main.top.join("old"));
    main.at(&main.top).must(&format!(
        "git init -q -b main old/shop && cd old/shop && git fast-import --quiet <{fixture}/commits && git checkout -q main && \
         git worktree add -q ../review review && cp -R {fixture}/git/. .git && chmod 644 .gitignore app.txt && \
         sed -i 's|/ownenv-fixture|{place}|g' $(grep -rl /ownenv-fixture .git)",
        fixture = fixture.display(),
        place = place.display()
    ));
    let leases = main.ownenv("lease list").json()["leases"].clone();
    assert_eq!(
        json!([leases[0]["worktree"], leases[0]["owner"], leases[1]["issue"]]),
        json!([place.join("review"), "worker", 7])
    );
    let row = main.audited(&main.at(place.join("review")));
    assert_eq!(
        json!([row["workflow_type"], row["issue_number"], row["block_reasons"][1]]),
        json!(["review", 7, "active_issue_lock"])
    );
    assert_eq!(main.ownenv("verify cat app.txt").exited(0).json()["receipt"]["witness"], "kernel");
    main.must("ownenv restore done");
    assert_eq!(main.at("../done").must("cat .env work.txt; git status -sb"), "KEY=1\nwork\n## done");
}

#[test]
fn a_store_from_a_newer_version_is_refused_untouched() {
    let main = repository(&[]);
    main.finished("done");
    let store = main.write(&[(".git/ownenv/format-2", ""), (".git/ownenv/claims.json", "later")]).at(".git/ownenv");
    let before = store.snapshot();
    for command in ["prune --yes", "lease acquire --owner a", "new x", "verify cat app.txt"] {
        main.ownenv(command).exited(2).says("newer ownenv");
    }
    assert!(before == store.snapshot());
}

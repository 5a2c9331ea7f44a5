//! `prune`, `remove` and `restore`: what a removal saves, and that it all comes back.

use std::os::unix::ffi::OsStrExt;

use ownenv_testkit::{Dir, helper};
use serde_json::json;

use crate::repository;

/// Ignored files that matter, with modes and links.
pub(crate) fn furnish(worktree: &Dir) {
    worktree.write(&[
        (".env", "KEY=only-here"),
        ("scratch/notes/plan.md", "next\r\n"),
        ("scratch/seed", "#!/bin/sh\n"),
    ]);
    worktree.must("chmod 600 .env && ln -s notes/plan.md scratch/latest && ln -s nowhere scratch/dangling");
}

pub(crate) fn collect_garbage(main: &Dir) {
    main.must("git reflog expire --expire=now --all && git gc -q --prune=now");
}

#[test]
fn what_git_would_destroy_comes_back() {
    let main = repository(&[]);
    let twin = main.finished("twin");
    furnish(&twin);
    main.git("worktree remove ../worktrees/twin");

    let worktree = main.worktree_at("done", main.top.join(std::ffi::OsStr::from_bytes(b"odd \n\xff place")));
    let head = worktree.commit(&[("work.txt", "")]);
    main.land("done", "squash");
    furnish(&worktree);
    let wandered = worktree
        .must("git switch -qd && git commit -q --allow-empty -m lost && git rev-parse HEAD && git switch -q done");
    let private = worktree
        .must("git update-ref refs/worktree/x $(git commit-tree -m x HEAD^{tree}) && git rev-parse refs/worktree/x");
    worktree.git("branch -q -u main");
    let files = worktree.snapshot();

    main.sh("ownenv prune --yes").exited(0).says("saved: ").says("undo: ownenv restore");
    assert!(!worktree.path.exists() && main.git("branch --list done").is_empty());
    assert_eq!(main.must("stat -c %a .git/ownenv/removals/*"), "700");
    main.git("gc -q --prune=now");
    main.sh("ownenv restore --list").says("done").says("KEPT UNTIL");
    main.sh("ownenv restore done").exited(0).says("ownenv sync");
    assert!(files == worktree.snapshot());
    assert_eq!(worktree.git("rev-parse HEAD refs/worktree/x"), format!("{head}\n{private}"));
    assert!(
        worktree.git("status -sb").starts_with("## done...main")
            && worktree.git("reflog --format=%H").contains(&wandered)
    );
    assert_eq!(main.git("for-each-ref refs/ownenv"), "");
}

#[test]
fn files_are_saved_across_file_systems() {
    let (main, other) = (repository(&[]), tempfile::tempdir_in("/dev/shm").unwrap());
    let worktree = main.worktree_at("far", other.path().join("far"));
    furnish(&worktree);
    let files = worktree.snapshot();
    main.with("OWNENV_FAULT", "error:copy").ownenv("remove far --yes").exited(1);
    assert!(files == worktree.snapshot());
    main.with("OWNENV_FAULT", "kill:copy").ownenv("remove far --yes").exited(-9);
    main.must("ownenv remove far --yes && ownenv restore");
    assert!(files == worktree.snapshot());
}

#[test]
fn a_submodule_comes_back_with_its_ignored_files() {
    let main = repository(&[]);
    main.must("git init -q ../lib && cd ../lib && echo .env >.gitignore && git add . && git commit -qm x");
    let main = main.provisioned("git submodule -q add ../lib lib && rm -rf ../lib");
    let worktree = main.new_worktree("work");
    assert!(worktree.has("lib/.gitignore"), "the submodule was not taken from the primary's copy");
    let files = worktree.write(&[("lib/.env", "KEY")]).snapshot();
    main.must("ownenv remove work --yes && ownenv restore");
    assert!(files == worktree.snapshot() && worktree.git("status --porcelain").is_empty());
}

#[test]
fn links_are_not_followed() {
    let main = repository(&[("../outside/data.csv", "1")]);
    let worktree = main.finished("done");
    for name in [".venv", "node_modules/library", "scratch/data"] {
        worktree.link(name, main.top.join("outside"));
    }
    main.must("ownenv prune --yes");
    assert!(!worktree.path.exists() && main.has("../outside/data.csv"));
}

#[test]
fn remove_refuses_a_dirty_worktree() {
    let main = repository(&[]);
    let worktree = main.working("work");
    worktree.write(&[("draft", "")]).sh("ownenv remove . --yes; exit $?").exited(1).says("dirty");
}

#[test]
fn remove_keeps_an_unlanded_branch() {
    let main = repository(&[]);
    let worktree = main.working("work");
    worktree.write(&[("draft", "")]);
    let head = worktree.commit(&[]);
    main.ownenv("prune work --yes").exited(1);
    main.ownenv("remove work --yes").exited(0);
    assert!(!worktree.path.exists() && main.git("rev-parse work") == head);
}

#[test]
fn remove_works_from_inside() {
    let main = repository(&[]);
    let worktree = main.working("work");
    let head = worktree.git("rev-parse HEAD");
    worktree.sh("ownenv remove . --yes; exit $?").exited(0).says(&format!("cd {}", main.text()));
    assert!(!worktree.path.exists() && main.git("rev-parse work") == head);
}

#[test]
fn restore_never_overwrites() {
    let main = repository(&[]);
    let worktree = main.finished("done");
    main.must("ownenv prune --yes && git branch done");
    worktree.write(&[("theirs.txt", "")]);
    for cause in ["is taken", "in use again"] {
        let refusal = main.ownenv("restore").exited(2).says(cause).json();
        main.sh(refusal["error"]["remedy"].as_str().unwrap());
    }
    assert!(worktree.has("done-a.txt") && main.has("../worktrees/done.new/theirs.txt"));
    assert_eq!(main.git("rev-parse done-new"), main.git("rev-parse main"));
}

#[test]
fn prune_drops_what_is_older_than_keep() {
    let main = repository(&[]);
    main.finished("done");
    main.must("ownenv prune --yes");
    main.ownenv("prune --yes").has(json!({ "dropped": [] }));
    main.write(&[("ownenv.toml", "[cleanup]\nkeep = '0s'")]).sh("ownenv prune --yes").says("dropped 1 removal");
    main.ownenv("restore --list").has(json!({ "removals": [] }));
    assert_eq!(main.git("for-each-ref refs/ownenv"), "");
}

#[test]
fn prune_asks_once_on_a_terminal() {
    let main = repository(&[]);
    let worktree = main.finished("done");
    main.working("busy");
    let answer = |answer: &str| {
        main.sh(&format!("python3 {} '[y/N]' '{answer}\n' -- ownenv prune", helper("terminal.py"))).exited(0)
    };
    answer("n").says("busy: no commit of its own has landed");
    assert!(worktree.path.exists());
    answer("y").says("undo: ownenv restore");
    assert!(!worktree.path.exists());
}

#[test]
fn prune_only_plans_without_a_terminal() {
    let main = repository(&[]);
    let worktree = main.finished("done");
    main.exec(&["ownenv", "prune"], "y\n").exited(0).says("add --yes");
    assert!(worktree.path.exists());
}

#[test]
fn what_a_filter_strips_goes_beside_a_later_version() {
    let main = repository(&[(".gitattributes", "*.nb filter=strip")]);
    main.git("config filter.strip.clean 'sed /^output/d'");
    let worktree = main.worktree("work");
    worktree.write(&[("study.nb", "code\noutput\n")]).must("touch -d 2020-01-01 study.nb");
    worktree.commit(&[]);
    assert_eq!(worktree.git("show HEAD:study.nb"), "code", "git alone would lose it");
    main.must("ownenv remove work --yes && git switch -q work");
    main.commit(&[("study.nb", "later\n")]);
    main.sh("git switch -q main && ownenv restore").exited(0).says("the saved one is");
    assert_eq!(worktree.must("cat study.nb.*"), "code\noutput");
}

#[test]
fn a_target_that_is_not_cargos_is_saved() {
    let main = repository(&[]);
    let worktree = main.worktree("work");
    worktree.write(&[("target/release/results.csv", "1")]);
    main.must("ownenv remove work --yes && ownenv restore");
    assert_eq!(worktree.read("target/release/results.csv"), "1");
}

#[test]
fn restore_gives_the_removed_commit_also_if_its_branch_was_replaced() {
    let main = repository(&[]);
    for (branch, successor) in [("same", "same"), ("outer", "outer/inner")] {
        let worktree = main.working(branch);
        let head = worktree.git("rev-parse HEAD");
        main.must(&format!("ownenv remove {branch} --yes && git branch -D {branch} && git branch {successor}"));
        main.must(main.ownenv("restore").exited(2).json()["error"]["remedy"].as_str().unwrap());
        assert_eq!(worktree.git("rev-parse HEAD"), head);
    }
}

#[test]
fn a_copy_of_a_worktree_is_not_taken_for_it() {
    let main = repository(&[]);
    main.finished("done").must("cp -r . ../copy");
    main.at("../worktrees/copy").ownenv("remove . --yes").exited(2).says("copied or moved");
}

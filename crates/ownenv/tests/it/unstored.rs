//! What git does not store comes back with a restore: what a filter strips, a reflog in a reftable, a file's holes.

use ownenv_testkit::Dir;

use crate::repository;

const STRIP: &str = "filter.strip.clean 'sed /^output/d'";
const NOTEBOOK: &str = "code\noutput\n";

/// Commits a notebook whose outputs the filter strips.
fn study(dir: &Dir) {
    dir.write(&[("study.nb", NOTEBOOK)]).must("touch -d 2020-01-01 study.nb");
    dir.commit(&[]);
    assert_eq!(dir.git("show HEAD:study.nb"), "code", "git alone would lose the outputs");
}

#[track_caller]
fn comes_back(main: &Dir, worktree: &Dir, notebook: &str) {
    main.must("ownenv remove work --yes && ownenv restore");
    assert_eq!(worktree.read(notebook), NOTEBOOK);
    assert_eq!(main.audited(worktree)["dirty"], false);
    assert_eq!(worktree.git("status --porcelain"), "");
}

#[test]
fn a_filter_of_the_worktrees_own_settings_loses_nothing() {
    let main = repository(&[(".gitattributes", "*.nb filter=strip")]);
    let worktree = main.worktree("work");
    worktree.must(&format!("git config extensions.worktreeConfig true && git config --worktree {STRIP}"));
    study(&worktree);
    comes_back(&main, &worktree, "study.nb");
}

#[test]
fn a_filtered_file_comes_back_from_an_entry_that_does_not_list_it() {
    let main = repository(&[(".gitattributes", "*.nb filter=strip")]);
    main.git(&format!("config {STRIP}"));
    let worktree = main.worktree("work");
    study(&worktree);
    let entry = main.must("ownenv remove work --yes >/dev/null && ls .git/ownenv/removals/*/removal.json");
    let mut fields: serde_json::Map<_, _> = serde_json::from_str(&main.read(&entry)).unwrap();
    // As version 0.1.0 wrote it.
    fields.retain(|name, _| !["worktree_id", "origin", "tool_dirs", "tracked", "is_scaffold"].contains(&&**name));
    main.write(&[(&entry, &serde_json::to_string(&fields).unwrap())]).must("ownenv restore");
    assert_eq!(worktree.must("cat study.nb*; git status --porcelain"), NOTEBOOK.trim_end());
}

#[test]
fn a_filter_is_not_trusted_for_its_name() {
    let main = repository(&[(".gitattributes", "*.nb filter=lfs")]);
    main.git("config filter.lfs.clean 'sed /^output/d'");
    let worktree = main.worktree("work");
    study(&worktree);
    comes_back(&main, &worktree, "study.nb");
}

#[test]
fn a_filter_in_a_submodule_loses_nothing() {
    let main = repository(&[(".gitattributes", "*.nb filter=strip"), ("study.nb", "code\n")]);
    let main = main.provisioned("git clone -q . ../lib && git submodule -q add ../lib lib");
    let worktree = main.new_worktree("work");
    worktree.at("lib").git(&format!("config {STRIP}"));
    study(&worktree.at("lib"));
    worktree.at("lib").git("reset -q --soft HEAD~");
    comes_back(&main, &worktree, "lib/study.nb");
}

#[test]
fn a_filter_whose_program_went_with_the_worktree_does_not_hold_up_the_restore() {
    let main = repository(&[(".gitattributes", "*.nb filter=strip")]);
    let worktree = main.worktree("work");
    worktree.write(&[("scratch/strip", "#!/bin/sh\nsed /^output/d\n")]).git("config extensions.worktreeConfig true");
    worktree.must("for key in clean smudge; do git config --worktree filter.strip.$key $PWD/scratch/strip; done");
    worktree.git("config --worktree filter.strip.required true");
    study(&worktree);
    comes_back(&main, &worktree, "study.nb");
}

#[test]
fn an_undone_removal_leaves_a_filtered_file_clean() {
    let main = repository(&[(".gitattributes", "*.nb filter=strip")]);
    main.git(&format!("config {STRIP}"));
    let worktree = main.worktree("work");
    study(&worktree);
    main.with("OWNENV_FAULT", "error:save").ownenv("remove work --yes").exited(1);
    comes_back(&main, &worktree, "study.nb");
}

#[test]
fn a_sparse_file_stays_sparse_across_file_systems() {
    let (main, other) = (repository(&[]), tempfile::tempdir_in("/dev/shm").unwrap());
    let worktree = main.worktree_at("far", other.path().join("far"));
    worktree.must("mkdir scratch && cd scratch && echo head >disk && truncate -s 20M disk && echo rows >>disk");
    let blocks = worktree.must("truncate -s +1M scratch/disk && stat -c %b scratch/disk");
    let files = worktree.snapshot();
    main.must("ownenv remove far --yes && ownenv restore");
    assert!(files == worktree.snapshot());
    assert_eq!(worktree.must("stat -c %b scratch/disk"), blocks);
}

/// A clone without a remote that keeps its refs in reftables.
pub(crate) fn with_reftables(main: &Dir) -> Dir {
    main.must("git clone -q --ref-format=reftable . ../tables && git -C ../tables remote remove origin");
    main.at(main.top.join("tables"))
}

/// A finished worktree `done`, and a commit that only the reflog of its branch holds.
fn with_a_dropped_commit(main: &Dir) -> String {
    let dropped = main.must("git commit-tree -p HEAD -m draft HEAD^{tree}");
    main.must(&format!("git branch done {dropped} && git branch -f done main && git worktree add -q ../done done"));
    main.at("../done").commit(&[("work.txt", "")]);
    main.land("done", "merge");
    dropped
}

#[test]
fn a_branch_in_a_reftable_gets_its_reflog_back() {
    let main = with_reftables(&repository(&[]));
    let (dropped, log) = (with_a_dropped_commit(&main), main.git("reflog --date=unix --format='%H %gd %gs' done"));
    main.must("ownenv prune --yes && test ! -e ../done && ownenv restore && git gc -q --prune=now");
    assert!(main.git("reflog --date=unix --format='%H %gd %gs' done").ends_with(&log));
    main.git(&format!("cat-file -e {dropped}"));
    assert_eq!(main.git("for-each-ref --format='%(refname)'"), "refs/heads/done\nrefs/heads/main");
}

#[test]
fn a_commit_keeps_a_ref_if_its_reflog_cannot_come_back() {
    let main = repository(&[]);
    let (dropped, head) = (with_a_dropped_commit(&main), main.git("rev-parse done"));
    main.must(&format!("ownenv prune --yes && git branch done {head}"));
    main.sh("ownenv restore").exited(0).says("is kept as refs/ownenv/kept/");
    main.must(&format!("git gc -q --prune=now && git cat-file -e {dropped}"));
}

#[test]
fn a_cherry_pick_in_a_reftable_keeps_the_worktree() {
    let main = with_reftables(&repository(&[]));
    let worktree = main.finished("done");
    worktree.must("! git cherry-pick HEAD && test -z \"$(git status --porcelain)\"");
    assert_eq!(main.audited(&worktree)["classification"], "unsafe_state");
    worktree.git("cherry-pick --abort");
    assert_eq!(main.audited(&worktree)["removable"], true);
}

#[test]
fn a_prune_calls_git_no_more_often_for_each_worktree_if_there_are_more() {
    let calls = |count: usize| {
        let main = with_reftables(&repository(&[]));
        let names: Vec<_> = (0..count).map(|at| format!("b{at}")).collect();
        names.iter().for_each(|name| _ = main.finished(name));
        let trace = main.top.join("trace");
        main.with("GIT_TRACE", &trace).ownenv(&format!("prune --yes {}", names.join(" "))).exited(0);
        std::fs::read_to_string(trace).unwrap().matches("built-in: git symbolic-ref").count()
    };
    let (few, many) = (calls(2), calls(8));
    assert!(many <= 4 * few, "{few} calls for 2 worktrees, and {many} for 8");
}

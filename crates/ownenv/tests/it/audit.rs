//! `audit` and `lease`: which worktrees may go, on git's own evidence. Pull requests are in `forges.rs`.

use ownenv_testkit::Dir;
use serde_json::json;

use crate::{repository, shop};

const REMOVABLE: &str = "clean_stale_removable";

/// Does something to a finished worktree, and checks its class before and after, and that `prune` agrees.
#[track_caller]
fn turns(main: &Dir, name: &str, action: &str, class: &str) {
    let worktree = main.finished(name);
    assert_eq!(main.audited(&worktree)["classification"], REMOVABLE, "before {action}");
    worktree.must(action);
    let (row, files) = (main.audited(&worktree), worktree.snapshot());
    assert_eq!(row["classification"], class, "after {action}: {row}");
    main.ownenv("prune --yes").exited(0);
    assert!(if class == REMOVABLE { !worktree.path.exists() } else { files == worktree.snapshot() }, "{action}");
}

/// Checks each action and its class with `turns`, on a worktree of its own.
#[track_caller]
fn each_turns(main: &Dir, cases: &[(&str, &str)]) {
    for (at, (action, class)) in cases.iter().enumerate() {
        turns(main, &format!("case-{at}"), action, class);
    }
}

#[test]
fn changes_are_dirty_also_where_git_hides_them() {
    let main = repository(&[("dir/file", "x"), ("dir/.gitignore", "!.env")]);
    main.git("config status.showUntrackedFiles no");
    each_turns(
        &main,
        &[
            ("mkdir notes && echo >notes/idea && test -z \"$(git status -s)\"", "dirty"),
            ("git update-index --assume-unchanged app.txt && echo >>app.txt && git diff --quiet", "dirty"),
            ("git update-index --skip-worktree app.txt && echo >>app.txt && git diff --quiet", "dirty"),
            ("cp -p dir/file ../kept && printf y >dir/file && touch -r ../kept dir/file", "dirty"),
            ("echo >>app.txt && git add app.txt", "dirty"),
            ("git add -N $(touch new; echo new)", "dirty"),
            ("chmod +x app.txt", "dirty"),
            ("rm -r dir", "dirty"),
            ("touch dir/.env", "dirty"),
            ("touch build", "dirty"),
            ("mkdir cache && printf '*\\n!kept\\n' >cache/.gitignore && touch cache/kept", "dirty"),
            ("mkdir cache dir/build && echo '*' >cache/.gitignore && touch cache/a dir/build/b .env", REMOVABLE),
            ("git update-index --assume-unchanged app.txt && touch app.txt dir/file && mkdir empty", REMOVABLE),
            ("git sparse-checkout set --sparse-index elsewhere && test ! -e dir", REMOVABLE),
        ],
    );
}

#[test]
fn a_hazard_keeps_a_finished_worktree() {
    let main = repository(&[]);
    each_turns(
        &main,
        &[
            ("git bisect start", "unsafe_state"),
            ("! git rebase --exec false HEAD~", "unsafe_state"),
            ("git init -q scratch/deep/lib", "unsafe_state"),
            ("git init -q .venv/src/lib", "unsafe_state"),
            ("git init -q --bare node_modules/lib.git", "unsafe_state"),
            ("git branch -m \"$(printf 'odd\\377')\"", "unsafe_state"),
            ("git worktree add -q --detach scratch/inner", "unsafe_state"),
        ],
    );
}

#[test]
fn a_protection_keeps_a_finished_worktree() {
    let main = repository(&[("ownenv.toml", "[cleanup]\nprotect = ['release/*']")]);
    each_turns(
        &main,
        &[
            (
                "git symbolic-ref refs/heads/trunk refs/heads/main && git switch -q --ignore-other-worktrees trunk",
                "control_checkout",
            ),
            ("git worktree lock .", "protected"),
            ("git branch -m release/1", "protected"),
            ("ownenv lease acquire --owner a", "active_lease"),
            ("git branch -m issue-7 && ownenv lease acquire --issue 7 --owner a", "active_issue_lock"),
        ],
    );
}

#[test]
fn a_later_commit_keeps_a_finished_worktree() {
    let main = repository(&[]);
    each_turns(
        &main,
        &[(
            "git commit -q --allow-empty -m x && echo >more && git add more && git commit -qm more",
            "active_issue_work",
        )],
    );
}

#[test]
fn the_primary_checkout_is_the_control_checkout() {
    let main = repository(&[]);
    main.finished("done");
    assert_eq!(main.audited(&main)["classification"], "control_checkout");
}

#[test]
fn a_missing_directory_is_unsafe_until_it_is_back() {
    let main = repository(&[]);
    let worktree = main.finished("done");
    main.must("mv ../worktrees/done ../unmounted && ownenv prune --yes");
    let row = main.audited(&worktree);
    assert_eq!((&row["classification"], &row["dirty"]), (&json!("unsafe_state"), &json!(null)));
    main.must("mv ../unmounted ../worktrees/done");
    assert_eq!(main.audited(&worktree)["removable"], true);
}

#[test]
fn new_has_a_remedy_for_a_worktree_whose_directory_was_deleted() {
    let main = repository(&[]);
    main.finished("done");
    main.must("rm -r ../worktrees/done");
    main.must(main.ownenv("new done").exited(2).json()["error"]["remedy"].as_str().unwrap());
    assert!(main.new_worktree("done").has("done-a.txt"));
}

#[test]
fn a_bare_clone_is_protected_by_its_base_branchs_settings() {
    let main = repository(&[("ownenv.toml", "[cleanup]\nprotect = ['release/*']")]);
    main.must("git clone -q --bare . ../bare.git && git -C ../bare.git remote remove origin");
    let bare = main.at(main.top.join("bare.git"));
    assert_eq!(bare.audited(&bare.worktree("release/1"))["classification"], "protected");
    assert_eq!(bare.audited(&bare.worktree("work"))["classification"], "active_issue_work");
}

#[test]
fn a_process_with_its_directory_executable_or_a_file_there_keeps_it() {
    let main = repository(&[]);
    let worktree = main.finished("done");
    worktree.must("mkdir build && cp $(command -v sleep) build/");
    for (dir, command) in [
        (&worktree, "sleep 300"),
        (&main, "../worktrees/done/build/sleep 300"),
        (&main, "sleep 300 <../worktrees/done/app.txt"),
    ] {
        let process = dir.spawn(command);
        ownenv_testkit::wait_until(|| main.audited(&worktree)["classification"] == "live_process");
        drop(process);
        assert_eq!(main.audited(&worktree)["removable"], true);
    }
}

#[test]
fn an_editable_install_from_another_checkout_keeps_it() {
    let main = shop(&[]);
    let worktree = main.finished("done");
    worktree.activated(&main).must("uv sync -q --active");
    let row = main.audited(&worktree);
    assert_eq!(row["classification"], "unsafe_state");
    main.must(row["blockers"][0]["remedy"].as_str().unwrap());
    assert_eq!(main.audited(&worktree)["removable"], true);
}

#[test]
fn work_that_only_a_submodule_holds_keeps_it() {
    let main = repository(&[]).provisioned(
        "git init -q ../lib && git -C ../lib commit -q --allow-empty -m x && git submodule -q add ../lib lib",
    );
    let init = "git submodule -q update --init";
    turns(&main, "clean", init, REMOVABLE);
    turns(&main, "bisecting", &format!("{init} && git -C lib bisect start"), "unsafe_state");
    turns(&main, "lending", &format!("{init} && git -C lib worktree add -qd ../../../lent"), "unsafe_state");
    let tag =
        "cd lib && git switch -qc x && git commit -q --allow-empty -m tagged && git tag v1 && git switch -qd HEAD~";
    turns(&main, "tagged", &format!("{init} && {tag}"), "unsafe_state");
    turns(&main, "edited", &format!("{init} && touch lib/new"), "dirty");
    turns(
        &main,
        "unpushed",
        &format!("{init} && cd lib && git switch -qc x && git commit -q --allow-empty -m y && git switch -qd HEAD~"),
        "unsafe_state",
    );
}

#[test]
fn content_has_landed_only_if_a_replay_gives_the_very_tree() {
    let main = repository(&[(".gitattributes", "ours.txt merge=ours\n"), ("ours.txt", "base\n")]);
    main.git("config merge.ours.driver true");
    let landed_by = |worktree: &Dir| main.audited(worktree)["landed_by"].clone();

    let (overlapping, driven) = (main.worktree("overlapping"), main.worktree("driven"));
    overlapping.commit(&[("app.txt", &main.read("app.txt").replace("one", "1"))]);
    driven.commit(&[("ours.txt", "unlanded\n"), ("both.txt", "")]);
    main.commit(&[("app.txt", &main.read("app.txt").replace("nine", "9")), ("ours.txt", "theirs\n")]);
    assert_eq!(landed_by(&overlapping), json!(null));
    main.land("overlapping", "squash");
    main.land("driven", "squash");
    main.commit(&[("app.txt", "rewritten since\n")]);
    assert_eq!((landed_by(&overlapping), landed_by(&driven)), (json!("content"), json!(null)));

    for style in ["squash", "rebase"] {
        let worktree = main.working(style);
        main.land(style, style);
        assert_eq!(landed_by(&worktree), "content");
        worktree.git("revert --no-edit HEAD");
        assert_eq!(landed_by(&worktree), json!(null), "a commit that undoes a part of the {style}");
    }
}

#[test]
fn a_branch_whose_commits_were_written_elsewhere_has_landed_too() {
    let main = repository(&[]);
    main.working("theirs");
    main.must("git branch idle && git clone -q . ../clone");
    main.land("theirs", "merge");
    let clone = main.at(main.top.join("clone"));
    clone.git("config ownenv.forge none");
    let (theirs, idle) = (clone.new_worktree("theirs"), clone.new_worktree("idle"));
    assert_eq!(
        (&clone.audited(&theirs)["landed_by"], &clone.audited(&idle)["landed_by"]),
        (&json!("ancestor"), &json!(null))
    );
    clone.git("reflog expire --expire=now --all");
    assert_eq!(
        (&clone.audited(&theirs)["landed_by"], &clone.audited(&idle)["landed_by"]),
        (&json!("ancestor"), &json!(null))
    );
}

#[test]
fn a_fast_forward_lands_a_rebased_branch_but_not_one_that_was_reset() {
    let main = repository(&[]);
    let (rebased, reset) = (main.working("rebased"), main.working("reset"));
    main.commit(&[("later.txt", "")]);
    rebased.git("rebase -q main");
    main.git("merge -q --ff-only rebased");
    reset.git("reset -q --hard main");
    assert_eq!(
        (&main.audited(&rebased)["removable"], &main.audited(&reset)["removable"]),
        (&json!(true), &json!(false))
    );
}

#[test]
fn age_finishes_a_review_unless_it_alone_holds_a_commit() {
    let main = repository(&[]);
    let (review, sole, issue) = (
        main.new_worktree("review --kind review"),
        main.new_worktree("sole --kind review"),
        main.new_worktree("issue"),
    );
    sole.commit(&[("finding.txt", "")]);
    assert_eq!(main.audited(&review)["ttl_expired"], false);
    main.write(&[("ownenv.toml", "[cleanup]\nttl = '0s'")]);
    assert_eq!(
        [review, sole, issue].map(|worktree| main.audited(&worktree)["removable"] == true),
        [true, false, false]
    );
}

#[test]
fn of_ten_racers_one_gets_the_claim() {
    let main = repository(&[]);
    main.finished("done");
    let mut racers: Vec<_> =
        (0..10).map(|number| main.spawn(&format!("ownenv lease acquire done --owner racer-{number}"))).collect();
    let winners: Vec<_> = (0..10).filter(|number| racers[*number].wait() == 0).collect();
    assert_eq!(winners.len(), 1, "{winners:?}");
    let winner = winners[0];
    main.ownenv("lease acquire done --owner other").exited(1).says(&format!("racer-{winner}"));
}

#[test]
fn a_claim_follows_its_worktree_when_that_moves() {
    let main = repository(&[]);
    main.finished("done");
    main.must("ownenv lease acquire done --owner first-owner");
    main.git("worktree move ../worktrees/done ../worktrees/moved");
    main.worktree_at("next", "../worktrees/done");
    main.must("ownenv lease acquire next --owner other && ownenv lease release next --owner other");
    for verb in ["acquire", "renew", "release"] {
        main.ownenv(&format!("lease {verb} done --owner other")).exited(1).says("first-owner");
    }
    main.ownenv("lease renew done --owner first-owner").exited(0);
}

#[test]
fn an_expired_claim_is_gone() {
    let main = repository(&[]);
    main.finished("done");
    main.must("ownenv lease acquire done --owner first-owner");
    main.ownenv("lease renew done --owner first-owner --ttl 0s").exited(0);
    main.ownenv("lease list").has(json!({ "leases": [] }));
    main.ownenv("lease renew done --owner first-owner").exited(1);
}

#[test]
fn damaged_claims_block_until_they_are_put_aside() {
    let main = repository(&[]);
    let worktree = main.finished("done");
    let row = main.write(&[(".git/ownenv/claims.json", "{")]).audited(&worktree);
    assert_eq!((&row["classification"], &row["has_active_lease"]), (&json!("unsafe_state"), &json!(null)));
    main.ownenv("lease acquire done --owner a").exited(2);
    main.must(row["blockers"][0]["remedy"].as_str().unwrap());
    assert_eq!(main.audited(&worktree)["removable"], true);
}

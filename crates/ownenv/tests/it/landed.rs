//! The proof that a head has landed, on small histories. `audit` and `histories` show what follows from it.

use ownenv_testkit::Mock;
use serde_json::{Value, json};

use crate::repository;

/// What a history may call. It starts in the worktree of the branch `work`, and `main` runs a word in the primary.
const WORDS: &str = r#"
set -e
main() { (cd ../../shop && "$@"); }
save() { git add -A && git commit -q --allow-empty -m "$* in $PWD"; }
add() { for file; do echo "$file" >>"$file" && save "$file"; done; }
drop() { git rm -q "$1" && save "$1"; }
change() { sed -i "s/^$1\$/$1!/" app.txt && save "$1"; }
undo() { git revert --no-edit HEAD; }
merge() { main git merge -q --no-ff --no-edit work; }
squash() { main git merge -q --squash work && main save Squash; }
rebase() { main git cherry-pick -x ..work; }
propose() { git update-ref refs/proposed HEAD; }
merged() { git update-ref refs/merged main; }
"#;

/// With a forge, its pull request had the head at `propose`, and the merge commit at `merged`.
#[track_caller]
fn all_give(proof: Option<&str>, with_forge: bool, histories: &[&str]) {
    for history in histories {
        let main = repository(&[]);
        let worktree = main.worktree("work");
        worktree.must(&format!("{WORDS}{history}"));
        let _forge = with_forge.then(|| {
            let mut pull = Mock::closed_pull(1);
            (pull["merged"], pull["merge_commit_sha"]) = (json!(true), json!(main.git("rev-parse refs/merged")));
            (pull["head"]["label"], pull["head"]["sha"]) = (json!("work"), json!(main.git("rev-parse refs/proposed")));
            let mock = Mock::gitea(vec![pull]);
            main.must("git remote add origin \"$PWD\" && git config ownenv.forge gitea");
            main.git(&format!("config ownenv.forgeUrl {}", mock.url));
            mock
        });
        for _also_from_the_cache in 0..2 {
            let row = main.audited(&worktree);
            assert_eq!((&row["landed_by"], &row["dirty"]), (&Value::from(proof), &json!(false)), "{history}\n{row}");
            assert_ne!(row["classification"], "unsafe_state", "{history}\n{row}");
        }
    }
}

#[test]
fn own_commits_in_the_base_have_landed() {
    all_give(
        Some("ancestor"),
        false,
        &[
            "add a; merge",
            "add a; main add b; git rebase -q main; merge; git merge -q --ff-only main",
            "add a; main add b; rebase; git rebase -q main",
            "git switch -qd; add a; git branch -qD work; git switch -qc work; merge",
            "add a; main git merge -q --ff-only work",
            "add a; merge; main add b; git merge -q --ff-only main",
            "add a; main add b; git rebase -q main; main git merge -q --ff-only work",
            "add a; merge; git reflog expire --expire=now --all",
            "add a; main git merge -q --ff-only work; main rm .git/logs/refs/heads/work",
        ],
    );
}

#[test]
fn a_branch_without_commits_of_its_own_has_not() {
    all_give(
        None,
        false,
        &[
            "true",
            "main add a",
            "main add a; git rebase -q main",
            "add a; git reset -q --hard main",
            "main add a b; git reflog expire --expire=now --all",
            "git switch -qc other; add a; main git merge -q --no-ff --no-edit other; git switch -qC work",
            "git switch -qc other; add a; git branch -qD work; git switch -qc work other; merge",
            "add a; drop a; main add b",
            "git switch -qc other; add a; git branch -qD work; git switch -qc work; squash",
            "add a; git reset -q --hard main; main add b; git rebase -q main; main add c; git merge -q --ff-only main",
        ],
    );
}

#[test]
fn a_squash_or_rebase_has_landed_whatever_came_before_or_after() {
    all_give(
        Some("content"),
        false,
        &[
            "add a b; squash",
            "git switch -qc other; add a; git switch -q work; git merge -q other; squash",
            "add a; squash; git reflog expire --expire=now --all",
            "add a b; main add a c b",
            "add a b; main add c; rebase; main drop a",
            "add a b; drop a; rebase",
            "add a b; drop b; rebase; main add a",
            "add a b; drop b; squash; main add a",
            "change one; main change nine; squash; main change five",
            "change one; add a; change three; main change nine; rebase",
            "add a; main add b; git merge -q --no-edit main; add c; squash",
            "main add b; add a; git merge -q --no-edit main; main add d; squash",
            "add a b; drop b; squash; main add c b",
            "add a b; drop b; rebase; main add c b",
            "change one; for line in four five six seven; do main change $line; done; squash",
        ],
    );
}

#[test]
fn a_part_of_the_work_is_not_enough() {
    all_give(
        None,
        false,
        &[
            "add a; main add b",
            "add a; squash; add b",
            "add a; squash; add a",
            "add a b; rebase; undo",
            "add a b c; rebase; undo; drop b",
            "add a b; squash; undo",
            "add a; main eval 'touch b; add a'",
            "change one; main change nine",
            "change one; change five; main change nine; main change one",
            "add a; chmod +x a; save; main add a",
        ],
    );
}

#[test]
fn what_a_shallow_clone_could_not_see_is_not_remembered() {
    let main = repository(&[]);
    let worktree = main.worktree("work");
    worktree.must(&format!("{WORDS}add a; merge; main add b"));
    main.must("git rev-parse main >.git/shallow");
    assert_eq!(main.audited(&worktree)["landed_by"], Value::Null);
    main.must("rm .git/shallow");
    assert_eq!(main.audited(&worktree)["landed_by"], "ancestor");
}

#[test]
fn a_merged_pull_request_covers_the_commits_up_to_its_head() {
    all_give(Some("ancestor"), true, &["add a; propose; merge; merged"]);
    all_give(
        Some("content"),
        true,
        &[
            "add a b; propose; main add c; squash; merged; main drop a",
            "add a b c; propose; main add d; rebase; merged",
            "add a b; propose; squash; merged; git reset -q --hard HEAD~",
            "add a b; propose; rebase; merged; git commit -q --amend -m Reworded",
        ],
    );
}

#[test]
fn a_merged_pull_request_covers_nothing_else() {
    all_give(
        None,
        true,
        &[
            "add a; propose; squash; merged; add b",
            "add a; propose; squash; merged; save Empty",
            "add a b; propose; squash; merged; git reset -q --hard HEAD~; add c",
            "add a b; propose; rebase; merged; git reset -q --hard HEAD~2; add b",
            "add a b; propose; main add a; merged",
        ],
    );
}

#[test]
fn what_was_known_before_the_base_moved_gives_the_same_answers_as_asking_afresh() {
    for (before, after, proof) in [
        ("add a", "main add b", None),
        ("add a", "main add b; squash", Some("content")),
        ("add a", "merge", Some("ancestor")),
        ("save nothing", "merge", Some("ancestor")),
        ("add a; squash", "main add b", Some("content")),
        ("add a; merge", "main add b", Some("ancestor")),
        ("add a; main add c; git merge -q --no-edit main", "squash", Some("content")),
        ("add a; squash", "main git reset -q --hard HEAD^; main add b", None),
        (
            "add a; squash",
            "main git switch -qc other HEAD^; main add b; main git merge -q -s ours --no-edit main; main git switch -qC main",
            None,
        ),
        (
            "git switch -qc other; add b; git switch -q work; add a; git merge -q -s ours --no-edit other; squash",
            "main git merge -q --no-edit other",
            None,
        ),
    ] {
        let main = repository(&[]);
        let worktree = main.worktree("work");
        worktree.must(&format!("{WORDS}{before}"));
        main.audited(&worktree);
        worktree.must(&format!("{WORDS}{after}"));
        assert_eq!(main.audited(&worktree)["landed_by"], Value::from(proof), "{before}, then {after}");
    }
}

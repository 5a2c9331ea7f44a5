//! A kill, an I/O error or a racing process at every step of a removal and of a restore.

use ownenv_testkit::{Background, Dir, wait_until};

use crate::removal::{collect_garbage, furnish};
use crate::repository;

const REMOVAL: [&str; 12] = [
    "begin",
    "journal",
    "rescue",
    "lock",
    "rename",
    "recheck",
    "save",
    "saved",
    "clear",
    "delete",
    "unregister",
    "branch",
];
const RESTORE: [&str; 7] = ["restore", "restoring", "rebranch", "register", "checkout", "appear", "unsave"];

fn furnished() -> (Dir, Dir) {
    let main = repository(&[]);
    let lane = main.finished("done");
    furnish(&lane);
    (main, lane)
}

fn survives(step: &str, before: &str, command: &str) {
    for (fault, recovery) in [("kill", "prune --yes"), ("kill", "restore done"), ("error", "prune --yes")] {
        let (main, lane) = furnished();
        let (files, head) = (lane.snapshot(), lane.git("rev-parse HEAD"));
        main.must(before);
        let struck = main.with("OWNENV_FAULT", format!("{fault}:{step}")).ownenv(command);
        assert!(struck.code == -9 || fault == "error" && struck.code > 0, "{step} was never reached: {struck}");
        let is_pending = main.ownenv("audit").json()["interrupted"][0].is_string();
        assert!(
            is_pending || fault == "error" || ["begin", "restore"].contains(&step),
            "the audit is silent about {step}"
        );

        main.git("worktree prune");
        main.ownenv(recovery);
        collect_garbage(&main);
        if !lane.path.exists() {
            main.ownenv("restore done").exited(0);
        }
        assert!(files == lane.snapshot(), "{fault} at {step}, then {recovery}");
        assert_eq!(
            lane.must("git rev-parse done; git status --porcelain; ls -A .."),
            format!("{head}\ndone"),
            "{fault} at {step}"
        );
        assert_eq!(main.audited(&lane)["removable"], true, "{fault} at {step}");
    }
}

#[test]
fn a_removal_survives_a_fault_at_every_step() {
    REMOVAL.iter().for_each(|step| survives(step, "true", "prune --yes"));
}

#[test]
fn a_restore_survives_a_fault_at_every_step() {
    RESTORE.iter().for_each(|step| survives(step, "ownenv prune --yes", "restore done"));
}

/// Does something while a prune waits at a step.
fn meanwhile<T>(main: &Dir, step: &str, action: impl FnOnce() -> T) -> T {
    let mut prune =
        main.with("OWNENV_FAULT", format!("wait:{step}:{}/waiting", main.top.display())).spawn("ownenv prune --yes");
    wait_until(|| main.has("../waiting"));
    let outcome = action();
    wait_until(|| {
        main.must("rm -f ../waiting");
        prune.0.try_wait().unwrap().is_some()
    });
    assert_eq!(prune.wait(), 0);
    outcome
}

#[test]
fn a_file_written_at_any_step_is_kept() {
    for step in &REMOVAL[..9] {
        for name in ["new.txt", "app.txt", ".env"] {
            let (main, lane) = furnished();
            // A writer that has the directory open follows it when it is renamed.
            meanwhile(&main, step, || {
                main.must(&format!("cd ../lanes/done || cd ../lanes/.ownenv-*; echo late >{name}"))
            });
            if !lane.path.exists() {
                main.must("ownenv restore");
            }
            lane.must(&format!("grep -q late {name}*"));
        }
    }
}

#[test]
fn a_commit_or_a_process_that_comes_late_keeps_the_worktree() {
    let (main, lane) = furnished();
    let process: Background = meanwhile(&main, "rescue", || lane.spawn("sleep 300"));
    assert!(lane.has(".env"));
    drop(process);
    let commit = meanwhile(&main, "rescue", || lane.commit(&[("late.txt", "")]));
    assert_eq!(lane.git("rev-parse done"), commit);
}

#[test]
fn no_lease_is_granted_on_a_worktree_that_is_going() {
    let (main, _) = furnished();
    let mut late = meanwhile(&main, "rescue", || main.spawn("ownenv lease acquire done --owner a"));
    assert_ne!(late.wait(), 0, "a lease was granted on a worktree that went");
}

#[test]
fn two_prunes_that_race_with_leases_lose_nothing() {
    let main = repository(&[]);
    let lanes: Vec<_> = (0..8).map(|at| main.finished(&format!("b{at}"))).collect();
    lanes.iter().for_each(furnish);
    let mut prunes = [main.spawn("ownenv prune --yes"), main.spawn("ownenv prune --yes")];
    let granted: Vec<_> = (0..4).map(|at| main.ownenv(&format!("lease acquire b{at} --owner a")).code == 0).collect();
    assert_eq!(prunes.each_mut().map(Background::wait), [0, 0]);
    for (at, lane) in lanes.iter().enumerate() {
        assert_eq!(lane.path.exists(), granted.get(at) == Some(&true));
        main.must(&format!("test -e ../lanes/b{at} || ownenv restore b{at}"));
        assert_eq!(lane.read(".env"), "KEY=only-here");
    }
}

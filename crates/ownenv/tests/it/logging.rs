//! `OWNENV_LOG=debug`, which a user pastes into a bug report.

use ownenv_testkit::{Mock, Reply};

use crate::repository;

#[test]
fn the_log_shows_each_command_and_the_verdict() {
    let main = repository(&[]).with("OWNENV_LOG", "debug");
    main.ownenv("run -- cat app.txt").exited(0).says("cat app.txt").says("(Proven, None)");
}

#[test]
fn the_log_shows_no_secret() {
    let main = repository(&[]).with("OWNENV_LOG", "debug").with("OWNENV_FORGE_TOKEN", "hunter2");
    let forge = Mock::start(|_| Reply::status(404));
    main.git(&format!("remote add origin {}/a/b.git", forge.url.replace("://", "://me:hunter2@")));
    main.git("config ownenv.forge gitea");
    main.worktree("work");
    let logs =
        [main.ownenv("audit").says("ask the forge"), main.ownenv("run -- env KEY=hunter2 cat app.txt").says("KEY=***")];
    assert!(logs.iter().all(|ran| !ran.err.contains("hunter2")), "{logs:?}");
}

#[test]
fn nothing_is_logged_unless_it_is_asked_for() {
    assert_eq!(repository(&[]).ownenv("check").exited(0).err, "");
}

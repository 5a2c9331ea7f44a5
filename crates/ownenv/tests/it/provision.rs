//! `new` and `sync`: making a worktree, and giving it an environment of its own.

use ownenv_testkit::projects::{PYPROJECT, PYTHON, PYTHON_BUG, UV_SYNC};
use ownenv_testkit::{Dir, helper, wait_until};

use crate::{repository, shop};

/// A shop that depends on a wheel which git ignores, and which only the primary checkout holds.
pub(crate) fn vendoring() -> Dir {
    let main = shop(&[("tests/conftest.py", "import ledger\n")]);
    main.write(&[("../ledger/pyproject.toml", &PYPROJECT.replace("shop", "ledger")), ("../ledger/ledger.py", "")]);
    main.provisioned("uv build -q --wheel ../ledger -o vendor/wheels && uv add -q vendor/wheels/*.whl")
}

#[test]
fn new_prints_the_path_of_a_worktree_that_is_ready_to_test() {
    let main = vendoring();
    assert_ne!(main.worktree("by-hand").sh(UV_SYNC).code, 0, "a plain worktree lacks the wheel");
    main.commit(&[
        (".worktreeinclude", ".env\napp.txt\n"),
        ("ownenv.toml", "[sync]\nsetup = [['sh', '-c', 'mkdir build; which pytest >build/made']]"),
    ]);
    main.write(&[(".env", "KEY=1"), ("app.txt", "edited"), ("scratch/notes", "")]);

    let worktree = main.at(main.activated(&main).must("ownenv new fix/tax"));
    assert_eq!(worktree.path, main.top.join("shop.worktrees/fix/tax"));
    assert!(
        worktree.read(".env") == "KEY=1"
            && !worktree.has("scratch")
            && worktree.read("build/made").starts_with(worktree.text())
    );
    worktree.must(&format!("test vendor/wheels/*.whl -ef {}/vendor/wheels/*.whl", main.text()));
    worktree.follows_its_sources(PYTHON_BUG, 1);
}

#[test]
fn a_vendored_wheel_that_is_absent_or_linked_in_is_brought_in() {
    let main = vendoring();
    let worktree = main.broken(PYTHON_BUG).provisioned("ownenv sync");
    for damage in
        ["rm -r vendor", "echo vendor >>../../shop/.git/info/exclude; rm -r vendor; ln -s ../../shop/vendor vendor"]
    {
        worktree.must(damage);
        worktree.follow_remedy(&worktree.ownenv("run").found(98, "vendor_missing"));
        worktree.ownenv("run").proven(1);
    }
}

#[test]
fn without_a_pin_the_interpreter_is_the_primarys() {
    let main = repository(PYTHON).provisioned("uv sync -q --python 3.9");
    assert!(main.worktree("by-hand").must("uv run -q python -V").contains("3.12"));
    assert!(main.new_worktree("work").must(".venv/bin/python -V").contains("3.9"));
}

#[test]
fn a_tracked_lock_file_is_never_rewritten() {
    let worktree = shop(&[]).broken(&[("pyproject.toml", &PYPROJECT.replace("[]", "[\"six\"]"))]);
    worktree.ownenv("sync").found(1, "env_outdated");
    assert_eq!(worktree.git("status --porcelain"), "");
}

#[test]
fn new_tracks_a_remote_branch() {
    let main = repository(&[]);
    let tip = main.working("theirs").git("rev-parse HEAD");
    main.must("git clone -q . ../clone");
    let tracking = main.at("../clone").new_worktree("theirs");
    assert_eq!(tracking.git("rev-parse HEAD @{upstream}"), format!("{tip}\n{tip}"));
}

#[test]
fn new_takes_a_local_branch_in_a_bare_clone() {
    let main = repository(&[]);
    let tip = main.working("theirs").git("rev-parse HEAD");
    main.git("clone -q --bare . ../bare.git");
    let local = main.at("../bare.git").new_worktree("theirs");
    assert_eq!((local.git("rev-parse HEAD"), &local.path), (tip, &main.top.join("bare.worktrees/theirs")));
    local.ownenv("run cat app.txt").proven(0);
}

#[test]
fn twenty_at_once_all_succeed() {
    let main = repository(&[]);
    let racers: Vec<_> = (0..20).map(|number| main.spawn(&format!("ownenv new agent-{number}"))).collect();
    for (number, mut racer) in racers.into_iter().enumerate() {
        assert_eq!(racer.wait(), 0);
        assert_eq!(
            main.at(format!("../shop.worktrees/agent-{number}")).git("status -sb"),
            format!("## agent-{number}")
        );
    }
}

#[test]
fn a_failed_or_killed_install_is_never_taken_for_a_good_one() {
    let main = shop(&[
        ("ownenv.toml", "[sync]\nsetup = [['./generate']]"),
        ("generate", "#!/bin/sh\necho no schema; exit 3\n"),
    ]);
    main.sh("ownenv new work").exited(1).says("no schema");
    let worktree = main.at("../shop.worktrees/work");
    worktree.is_falsely_green(".venv/bin/pytest").ownenv("run").found(98, "env_incomplete");
    worktree.write(&[("generate", "#!/bin/sh\n")]).ownenv("sync").exited(0);
    worktree.ownenv("run").proven(0);

    let killed = worktree.write(&[("generate", "#!/bin/sh\ntouch ../began; sleep 300\n")]).spawn("ownenv sync");
    wait_until(|| worktree.has("../began"));
    drop(killed);
    worktree.ownenv("run").found(98, "env_incomplete");
}

#[test]
fn sync_deletes_nothing_that_is_not_an_environment() {
    let worktree = shop(&[]).worktree("work");
    worktree.write(&[(".venv/notes.txt", "mine")]).ownenv("sync").exited(0);
    assert!(worktree.read(".venv/notes.txt") == "mine" && worktree.has(".venv/bin/pytest"));
}

#[test]
fn a_terminal_shows_progress() {
    shop(&[])
        .with("TERM", "xterm")
        .sh(&format!("python3 {} -- ownenv new work", helper("terminal.py")))
        .exited(0)
        .says("uv sync");
}

#[test]
fn a_submodule_that_cannot_be_checked_out_leaves_the_worktree_clean() {
    let main = crate::repository(&[]);
    main.must("git clone -q . ../library && git submodule add -q ../library library && git commit -q -m Add");
    assert!(main.new_worktree("whole").has("library/app.txt"));
    main.must(&format!("git update-index --cacheinfo 160000,{},library && git commit -q -m Lose", "1".repeat(40)));
    main.sh("ownenv new work --path ../work").exited(0).says("library was not checked out");
    assert_eq!(main.at("../work").git("status --porcelain"), "");
}

#[test]
fn an_environment_that_holds_a_repository_is_not_replaced() {
    let worktree = crate::shop(&[]).new_worktree("work");
    worktree.must("git init -q .venv/fork && touch .venv/fork/draft");
    worktree.follow_remedy(&worktree.ownenv("sync --recreate").exited(1).says("more than an environment"));
    assert!(worktree.has(".venv.old/fork/draft") && worktree.has(".venv/bin/pytest"));
}

#[test]
fn an_included_link_that_leaves_the_checkout_still_leads_there() {
    let main = repository(&[(".worktreeinclude", ".env"), ("../secrets", "mine")]);
    main.link(".env", "../secrets");
    assert_eq!(main.new_worktree("work").read(".env"), "mine");
}

#[test]
fn a_pin_that_names_an_environment_of_pyenv_is_no_version() {
    let main = repository(&[("requirements.txt", "six\n"), (".python-version", "shop-3.12\n")]);
    main.ownenv("sync").exited(0);
}

#[test]
fn a_crate_beside_the_repository_is_linked_for_one_platform_too() {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\n");
    let shop = manifest("shop") + "[target.'cfg(unix)'.dependencies]\nledger = { path = '../ledger' }\n";
    let ledger = manifest("ledger");
    let main = repository(&[
        ("Cargo.toml", &shop),
        ("src/lib.rs", ""),
        ("../ledger/Cargo.toml", &ledger),
        ("../ledger/src/lib.rs", ""),
    ]);
    assert!(main.new_worktree("work").has("../ledger/Cargo.toml"));
}

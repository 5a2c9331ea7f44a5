//! What git shows as a change, and is nobody's work, does not keep a finished worktree.

use ownenv_testkit::Dir;
use ownenv_testkit::projects::PYPROJECT;

use crate::{repository, shop};

#[track_caller]
fn is_dirty(main: &Dir, worktree: &Dir) -> bool {
    main.audited(worktree)["dirty"].as_bool().unwrap()
}

#[test]
fn a_link_to_another_checkouts_environment_is_no_change() {
    let main = repository(&[(".gitignore", "node_modules/\n")]);
    let worktree = main.write(&[("node_modules/a/index.js", "")]).finished("done");
    worktree.link("node_modules", main.path.join("node_modules"));
    assert_eq!(worktree.git("status --porcelain"), "?? node_modules");
    main.must("ownenv prune --yes");
    assert!(!worktree.path.exists() && main.has("node_modules/a/index.js"));
}

#[test]
fn any_other_untracked_link_is_a_change() {
    let main = repository(&[]);
    let worktree = main.finished("done");
    worktree.link("latest", "app.txt");
    assert!(is_dirty(&main, &worktree));
}

#[test]
fn the_metadata_that_setuptools_left_is_no_change() {
    let project = PYPROJECT.replace("flit_core.buildapi", "setuptools.build_meta").replace("flit_core", "setuptools");
    let main = shop(&[("pyproject.toml", &project), (".gitignore", "")]);
    main.must("git rm -rq src/shop.egg-info && git commit -qm Untrack");
    let worktree = main.worktree("work");
    assert_eq!(worktree.must("uv sync -q && git status --porcelain"), "?? src/shop.egg-info/");
    assert!(!is_dirty(&main, &worktree));
    assert!(is_dirty(&main, worktree.write(&[("src/shop.egg-info/notes.txt", "")])));
}

/// A worktree in which `new` itself has written `made/version.txt`.
fn with_a_generated_file() -> (Dir, Dir) {
    let main =
        repository(&[("ownenv.toml", "[sync]\nsetup = [['sh', '-c', 'mkdir -p made; echo 1 >made/version.txt']]")]);
    let worktree = main.new_worktree("work");
    assert_eq!(worktree.git("status --porcelain"), "?? made/");
    (main, worktree)
}

#[test]
fn what_ownenvs_own_install_left_is_no_change_and_is_saved() {
    let (main, worktree) = with_a_generated_file();
    main.must("ownenv sync work && ownenv remove work --yes && ownenv restore");
    assert_eq!(worktree.read("made/version.txt"), "1\n");
}

#[test]
fn an_edit_of_what_the_install_left_is_a_change() {
    let (main, worktree) = with_a_generated_file();
    assert!(is_dirty(&main, worktree.write(&[("made/version.txt", "mine\n")])));
}

#[test]
fn a_sync_does_not_take_the_users_untracked_file_for_its_own() {
    let (main, worktree) = with_a_generated_file();
    worktree.write(&[("made/notes.txt", "")]).must("ownenv sync");
    assert!(is_dirty(&main, &worktree));
}

/// A worktree whose filtered file has the very time of its index. The filter leaves a trace when it runs.
fn as_new_as_the_index() -> (Dir, Dir) {
    let main = repository(&[(".gitattributes", "*.bin filter=turn")]);
    main.must("for key in clean smudge; do git config filter.turn.$key 'touch ~/ran; tr a-z n-za-m'; done");
    main.commit(&[("z.bin", "weights\n")]);
    let worktree = main.new_worktree("work");
    worktree.must("touch -r z.bin $(git rev-parse --git-dir)/index && rm ~/ran");
    (main, worktree)
}

#[test]
fn an_untouched_filtered_file_is_no_change_though_its_filter_is_not_run() {
    let (main, worktree) = as_new_as_the_index();
    assert!(!is_dirty(&main, &worktree) && !main.has("../home/ran"));
}

#[test]
fn an_edit_of_a_filtered_file_that_keeps_its_size_and_time_is_a_change() {
    let (main, worktree) = as_new_as_the_index();
    worktree.must("cp -p z.bin ~/before && echo WEIGHTS >z.bin && touch -r ~/before z.bin");
    assert!(is_dirty(&main, &worktree));
}
